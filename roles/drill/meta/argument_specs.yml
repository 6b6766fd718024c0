---
argument_specs:
  main:
    short_description: Exercise failover, maintenance and rollback against their forecasts
    description:
      - Runs the named drills live and simulates the others. In check mode it simulates them all.
      - Registers the last result of M(evenkeel.pve.drill_step) as C(drill_result).
      - It also reads the policy, C(evenkeel_state), C(evenkeel_timeout) and C(evenkeel_nodes).
    author: The evenkeel.pve maintainers
    options:
      drill_live:
        description:
          - Any of V(maintenance), V(window), V(node_loss), V(balance) and V(rollback), or V(all).
            From C(evenkeel_drills).
        type: raw
      drill_node:
        description:
          - The node to drain and to lose. A live node loss needs it named; otherwise it is the one
            with the most HA guests.
        type: raw
        default: ""
      drill_power_off_tasks:
        description: A file of your tasks that cuts the power of O(drill_node).
        type: raw
        default: ""
      drill_power_on_tasks:
        description: A file of your tasks that restores the power of O(drill_node).
        type: raw
        default: ""
      drill_accept_outage:
        description: Whether to lose the node although guests would be stranded or are outside HA.
        type: raw
        default: false
    examples: |
      - name: The quarterly exercise
        hosts: localhost
        gather_facts: false
        roles:
          - role: evenkeel.pve.drill
            drill_live: [node_loss, balance]
            drill_node: pve3
            drill_power_off_tasks: power_off.yml
            drill_power_on_tasks: power_on.yml
