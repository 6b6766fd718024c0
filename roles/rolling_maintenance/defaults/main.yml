---
rolling_maintenance_tasks: ""
rolling_maintenance_nodes: all
rolling_maintenance_remaining_guests: stop
rolling_maintenance_reboot: never
rolling_maintenance_timeout: 1800
