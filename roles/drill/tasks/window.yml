---
- name: "Drill: open and close a maintenance window"
  evenkeel.pve.drill_step:
    phase: window
  delegate_to: localhost
  connection: local
  register: drill_result
