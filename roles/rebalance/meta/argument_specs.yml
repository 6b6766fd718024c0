---
argument_specs:
  main:
    short_description: Recommend or make guarded live migrations that even out load and zones
    description:
      - Takes zones, spreads, probes and quiet hours from C(evenkeel_policy_file) or C(evenkeel_policy),
        and writes every decision to the report under C(evenkeel_output_dir).
      - Registers the result of M(evenkeel.pve.rebalance) as C(rebalance_result), and publishes a
        recommended plan as the statistic C(rebalance_plan).
    author: The evenkeel.pve maintainers
    options:
      rebalance_level:
        description: V(recommend) only plans, V(approved) carries out a saved plan, and V(automatic) plans and acts.
        type: raw
        default: recommend
      rebalance_plan_file:
        description: For V(approved), the file that a V(recommend) run saved.
        type: raw
        default: ""
      rebalance_plan:
        description: For V(approved), the plans that a V(recommend) run published under this name.
        type: raw
        default: ""
      rebalance_plan_max_age:
        description: The age at which a saved plan is stale.
        type: raw
        default: 24h
      rebalance_target:
        description: The imbalance to reach, in percent.
        type: raw
        default: 10
      rebalance_goal:
        description: V(balance) levels the load, and V(failover) makes the loss of each node survivable.
        type: raw
        default: balance
        version_added: 0.2.0
      rebalance_over:
        description: V(now) levels the present load, and V(week) that expected over the coming week.
        type: raw
        default: now
        version_added: 0.2.0
      rebalance_max_moves:
        description: The most guests to move in one run. By default C(evenkeel_max_moves), else 10.
        type: raw
      rebalance_max_memory:
        description: How full a node's memory may be once it has taken a guest, in percent.
        type: raw
        default: 90
      rebalance_min_gain:
        description: When the target is out of reach, the points of imbalance that each migration must gain.
          By default 0.5 at most.
        type: raw
        default: ""
      rebalance_protect_failover:
        description: Whether every node loss that is survivable must stay so.
        type: raw
        default: true
      rebalance_include_unmanaged:
        description: Whether VMs outside HA may move too.
        type: raw
        default: false
      rebalance_protected:
        description: Selectors of guests that never move.
        type: raw
        default: []
      rebalance_quiet_period:
        description: How long to hold back after any other change to the cluster.
        type: raw
        default: 60m
      rebalance_probe_limit:
        description: The time after its move within which a guest's probe must pass.
        type: raw
        default: 5m
      rebalance_settle:
        description: The wait after each move, before probes and fresh figures.
        type: raw
        default: 30s
      rebalance_timeout:
        description: How long to wait for one migration.
        type: raw
        default: 30m
    examples: |
      - name: Rebalance every night, five guests at most
        hosts: localhost
        gather_facts: false
        roles:
          - role: evenkeel.pve.rebalance
            rebalance_level: automatic
            rebalance_max_moves: 5
