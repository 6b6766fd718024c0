---
argument_specs:
  main:
    short_description: Run tasks on one drained node at a time
    description:
      - Forecasts each drain, pauses the balancer, and works through the nodes, the HA master last.
        It stops at the first failure. In check mode it prints the order and the forecasts.
      - Needs a root shell on the hosts of the group that C(evenkeel_nodes) names. In a play of those
        hosts, each runs the tasks itself. In any other play the tasks are delegated to them.
      - Sets C(rolling_maintenance_node) for the tasks, and afterwards C(rolling_maintenance_result).
    author: The evenkeel.pve maintainers
    options:
      rolling_maintenance_tasks:
        description:
          - A task file in the calling role, beside the playbook or in the current directory.
          - Without one, each node is only drained, rebooted if asked, and brought back.
        type: raw
        default: ""
      rolling_maintenance_nodes:
        description: The nodes to work on, of those that the play and C(--limit) cover.
        type: raw
        default: all
      rolling_maintenance_remaining_guests:
        description:
          - What becomes of a guest that HA would leave behind or send where it does not fit.
          - V(stop) stops the run before any change. V(migrate) moves it to a node that can take it,
            and back. V(shutdown) shuts it down and starts it afterwards. V(migrate_or_shutdown)
            shuts down only those that cannot move.
          - V(leave) lets it stay. That only exercises maintenance mode, without tasks or a reboot.
        type: raw
        default: stop
      rolling_maintenance_reboot:
        description:
          - V(never), V(always), or V(if_needed) for a new kernel or a package that asks for it.
          - V(by_tasks) says that your tasks reboot the node, and demands a new boot.
        type: raw
        default: never
      rolling_maintenance_timeout:
        description: The deadline of each wait, in seconds or with a unit.
        type: raw
        default: 1800
    examples: |
      - name: Update the firmware
        hosts: evenkeel_nodes,localhost
        gather_facts: false
        roles:
          - role: evenkeel.pve.rolling_maintenance
            rolling_maintenance_tasks: firmware.yml
            rolling_maintenance_reboot: always
