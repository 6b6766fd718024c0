---
upgrade_nodes: all
upgrade_remaining_guests: stop
upgrade_reboot: if_needed
upgrade_timeout: 1800
upgrade_package_timeout: 7200
