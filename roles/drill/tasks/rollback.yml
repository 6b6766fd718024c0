---
- name: "Drill: roll back, and forward again"
  evenkeel.pve.drill_step:
    phase: rollback
  delegate_to: localhost
  connection: local
  register: drill_result
