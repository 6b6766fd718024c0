---
argument_specs:
  main:
    short_description: Bring a 9.x cluster to 9.2, or keep it current
    description:
      - Proves that each host is the node that it should be, and refuses 8.x.
      - Runs C(evenkeel.pve.rolling_maintenance) with a package upgrade on the nodes that have
        packages to install or a reboot pending. The others are not drained.
      - In check mode it uses the package lists that the nodes have, without refreshing them.
    author: The evenkeel.pve maintainers
    options:
      upgrade_nodes:
        description: The nodes to upgrade, of those that the play and C(--limit) cover.
        type: raw
        default: all
      upgrade_remaining_guests:
        description: V(stop), V(migrate), V(shutdown) or V(migrate_or_shutdown), as for rolling maintenance.
        type: raw
        default: stop
      upgrade_reboot:
        description: V(if_needed), V(always) or V(never).
        type: raw
        default: if_needed
      upgrade_timeout:
        description: The deadline of each wait, in seconds or with a unit.
        type: raw
        default: 1800
      upgrade_package_timeout:
        description: How long one node's packages may take, in seconds or with a unit.
        type: raw
        default: 7200
    examples: |
      - name: Upgrade the cluster
        hosts: localhost
        gather_facts: false
        roles:
          - role: evenkeel.pve.upgrade
            upgrade_remaining_guests: migrate
