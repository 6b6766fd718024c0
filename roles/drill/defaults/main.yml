---
drill_live: "{{ evenkeel_drills | default('') }}"
drill_node: ""
drill_power_off_tasks: ""
drill_power_on_tasks: ""
drill_accept_outage: false
