"""Options that the plan_moves filter and the rebalance module share."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  goal:
    description:
      - V(balance), the default, evens out the spreads and the load.
      - V(failover) plans the fewest moves that it finds after which the loss of each node is
        survived, as the audit judges that. O(target), O(over) and O(min_gain) then do not apply.
    type: raw
    version_added: 0.2.0
  target:
    description:
      - The imbalance to reach, in percent as Proxmox measures it; V(10) by default.
      - V(0.5) means half a percent. With V(100), only spreads are evened out.
    type: raw
  over:
    description:
      - V(now), the default, levels the present load. V(week) levels the load expected over the
        coming week, and O(target) applies to the mean of its imbalance.
      - V(week) needs the guests' history, except in static mode, which does not follow load.
    type: raw
    version_added: 0.2.0
  max_memory:
    description: How full a node's memory may be with a new guest, in percent; V(90) by default.
    type: raw
  min_gain:
    description:
      - When O(target) is out of reach, the points of imbalance that each migration must gain.
      - By default it falls with the size of the cluster, from V(0.5).
    type: raw
  protect_failover:
    description:
      - Whether to refuse a move after which the cluster would no longer survive the loss of a node,
        as the audit judges that; V(true) by default.
    type: raw
  include_unmanaged:
    description: Whether VMs outside HA may move too; V(false) by default.
    type: raw
  protected:
    description: Guests that never move, besides the pinned ones, as selectors of a policy.
    type: raw
"""
