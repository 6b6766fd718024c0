---
minor_changes:
  - The report opens with the change, under ``change`` in ``report.json`` - the policy's hash, the
    plan's id, what changes, what happens to which guest, the risks, and the command that backs it out.
    ``apply``, ``upgrade`` and ``rolling_maintenance`` write it in real runs too.
  - "``apply`` and ``rebalance`` save a playbook that backs them out, ``CLUSTER/back-out-ID.yml``."
  - The report sets the sections of earlier runs apart and dates them, marks a node whose memory is
    nearly full, and starts a shortened list with its worst cases.
bugfixes:
  - The terminal and the report of a rollout name the moves of its own steps, keep-together partners
    included. A pilot's forecast ends with its observation.
  - The audit of a policy forecasts no move for a guest that ``apply`` and ``rollout`` would pin.
  - When a rule moves a guest while others are enrolled, HA is given a round to count those first, so
    that the guest goes to the node that was forecast.
