---
minor_changes:
  - ha_wait, ha_stack - ``timeout`` takes a unit, such as ``30m``.
bugfixes:
  - The rollout's state and a rebalancing plan survive the hand-over between AWX jobs on ansible-core 2.19 and later, whatever the cluster, its guests and their comments are called.
  - rollout - ``evenkeel_tune=auto`` is accepted, as in the audit.
