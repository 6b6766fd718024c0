---
argument_specs:
  main:
    short_description: Run tasks while HA is disarmed, and arm it again safely
    description:
      - Opens only with quorum, a live or unused HA manager, and no migration or backup running.
      - The tasks run on every host of the play except localhost, or on localhost if the play names
        no other host. They do not run in check mode.
      - After success or failure HA is armed, once quorum and every node have held for three HA
        rounds. Otherwise it stays disarmed and the run fails. A window that somebody else opened
        stays open.
      - Registers the closing as C(maintenance_window_result), and publishes the statistic
        C(evenkeel_unprotected_seconds).
    author: The evenkeel.pve maintainers
    options:
      maintenance_window_tasks:
        description: A task file in the calling role, beside the playbook or in the current directory.
        type: raw
        required: true
      maintenance_window_resource_mode:
        description:
          - V(freeze) keeps every HA guest as it is.
          - V(ignore) lets you start, stop and move them by hand.
        type: raw
        required: true
      maintenance_window_absent_nodes:
        description: Nodes that will not be back, so that HA is armed without them.
        type: raw
        default: []
      maintenance_window_timeout:
        description: The deadline of each wait, in seconds or with a unit.
        type: raw
        default: 600
    examples: |
      - name: Change the corosync links
        hosts: evenkeel_nodes,localhost
        gather_facts: false
        roles:
          - role: evenkeel.pve.maintenance_window
            maintenance_window_tasks: corosync.yml
            maintenance_window_resource_mode: freeze
