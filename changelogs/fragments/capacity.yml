---
minor_changes:
  - The filter and the module ``place`` choose a safe node for each new guest.
  - The filter ``capacity`` counts how many more guests fit with every node loss still survived.
  - The filter ``what_if`` returns a snapshot with other nodes, other guests or more load.
  - The playbook ``capacity`` reports the room now and after a change, with a picture of each node.
  - "``plan_moves(goal='failover')`` and ``rebalance_goal=failover`` plan the fewest moves after which the loss of each node is survived."
  - The finding ``failover-memory`` offers those moves, or says how much memory is lacking.
  - A snapshot holds the free space of each node's storage, as ``storage_free``.
