---
minor_changes:
  - The audit notes a node that ``drain`` has emptied with ``node-drained``, which is no blocker.
  - A policy may name the nodes that ``what_if`` adds or retires.
  - The filter ``capacity`` counts past a guest that stays down, if the policy accepts its finding.
  - The playbook ``drain`` warns of each node loss that is not survived while it lasts.
