---
rebalance_level: recommend
rebalance_plan_file: ""
rebalance_plan: ""
rebalance_plan_max_age: 24h
rebalance_goal: balance
rebalance_target: 10
rebalance_over: now
rebalance_max_moves: "{{ evenkeel_max_moves | default(10) }}"
rebalance_max_memory: 90
rebalance_min_gain: ""
rebalance_protect_failover: true
rebalance_include_unmanaged: false
rebalance_protected: []
rebalance_quiet_period: 60m
rebalance_probe_limit: 5m
rebalance_settle: 30s
rebalance_timeout: 30m
