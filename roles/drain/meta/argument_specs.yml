---
argument_specs:
  main:
    short_description: Empty nodes and leave them in maintenance mode
    version_added: 0.2.0
    description:
      - Makes the checks of rolling maintenance, empties each node, and notes on the cluster what
        the entry point C(undrain) must undo. The balancer is paused only until the nodes are empty.
        In check mode it prints the forecasts.
      - Needs a root shell on those nodes, as hosts of the group that C(evenkeel_nodes) names.
    author: The evenkeel.pve maintainers
    options:
      drain_nodes:
        description: The nodes, by their Proxmox names. The role refuses to run without.
        type: raw
        default: ""
        version_added: 0.2.0
      drain_remaining_guests:
        description:
          - What becomes of a guest that HA would leave behind or send where it does not fit.
          - V(stop), V(migrate), V(shutdown) or V(migrate_or_shutdown), as in rolling maintenance.
        type: raw
        default: stop
        version_added: 0.2.0
      drain_make_room:
        description:
          - Choose the target of an HA guest that would not fit on HA's, and first move VMs of
            other nodes if it fits nowhere. Never a pinned guest or a container. They do not move back.
        type: raw
        default: false
        version_added: 0.2.0
      drain_noout:
        description: Set Ceph's C(noout) until the node is undrained.
        type: raw
        default: false
        version_added: 0.2.0
      drain_parallel: &parallel
        description:
          - How many of the run's own migrations are under way at once, from 1 to 32.
            HA's follow the datacenter's C(max_workers).
        type: raw
        default: 1
        version_added: 0.2.0
      drain_timeout: &timeout
        description: The deadline of each wait, in seconds or with a unit.
        type: raw
        default: 1800
        version_added: 0.2.0
    examples: |
      - name: Empty pve3 for its repair
        hosts: localhost
        gather_facts: false
        roles:
          - role: evenkeel.pve.drain
            drain_nodes: pve3
            drain_remaining_guests: migrate
  undrain:
    short_description: Bring drained nodes back into service
    version_added: 0.2.0
    description:
      - Ends maintenance mode, lifts the drain's C(noout), and starts or moves back the guests.
        Of a node that has been removed from the cluster, it drops the note.
    author: The evenkeel.pve maintainers
    options:
      drain_nodes:
        description: The nodes, or V(all) for each that is drained. The role refuses to run without.
        type: raw
        default: ""
        version_added: 0.2.0
      drain_parallel: *parallel
      drain_timeout: *timeout
