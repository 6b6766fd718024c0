---
- name: "Drill: watch the return to balance"
  evenkeel.pve.drill_step:
    phase: balance
  delegate_to: localhost
  connection: local
  register: drill_result
