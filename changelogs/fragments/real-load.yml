---
minor_changes:
  - tune - tries holds up to an hour, chooses over several variations of the week, keeps within
    ``max_migrations_per_hour``, and returns ``migrations_range``. ``busiest_hour`` now counts guests.
  - rollout - the default pilot is small guests that the balancer is forecast to move, and never one
    of a redundant pair. Steps 2 and 4 say which moves to expect.
  - plan_moves, rebalance - ``over=week`` (``rebalance_over``) plans for the load of the coming week.
  - audit - ``failover-memory-at-peak`` warns of a node loss that would not fit at the week's peak.
    ``failover-memory-tight`` notes one that would not fit if all guests peaked together.
  - lab - a load can have seeded ``noise`` and ``spikes``.
bugfixes:
  - tune - half-hour averages made short holds look calm, so it recommended settings that bounced
    guests.
  - rollout - the wait for the balancer after a drill no longer counts its hold against the timeout.
