minor_changes:
  - A later entry of ``rules`` may amend an earlier one, so that every remedy of the audit can be added to an exported policy. A confining remedy keeps node priorities.
  - A JMESPath query may take 250 steps for each guest. One that needs more is refused.
  - A live watch reads only what is new on each look.
  - Unknown names, large keep-together groups and thousands of rules no longer cost quadratic time.
bugfixes:
  - A declared rule that is disabled on the cluster is drift, and blocks the audit and the rollout until the policy gives it ``enabled``.
  - The audit of a policy counts the strict rules that ``apply`` and ``rollout`` add, and returns them as ``confining_rules``.
  - A rollout does not finish while a rule is broken, ignored, disabled or gone.
  - Step 7 of a rollout judges the busiest hour, less the moves that were forecast, so a late run cannot dilute the rate.
  - A move that a backup's lock refused counts against no guest, in ``guard``, ``crs_observe`` or a rollout.
  - One node's clock jumping no longer ends an observation or hides its moves.
  - "``export`` no longer writes ``auto_rebalance: true`` for containers, which allowed the balancer to restart them. Remove it from earlier exports."
  - "``ha_state: started`` on a resource in the state error gives a warning with the way out, and is drift."
security_fixes:
  - The password and the query of a probe's URL no longer reach ``-vvv``, the system log, messages or the report.
