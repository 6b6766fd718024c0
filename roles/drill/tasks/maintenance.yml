---
- name: "Drill: drain a node and bring it back"
  ansible.builtin.include_role:
    name: evenkeel.pve.rolling_maintenance
  vars:
    __rolling_maintenance_nodes: ["{{ drill_result.exercise.node }}"]
    __rolling_maintenance_tasks: ""
    __rolling_maintenance_reboot: never
    __rolling_maintenance_remaining_guests: leave
    __rolling_maintenance_timeout: "{{ __drill_drain_timeout }}"
    __rolling_maintenance_playbook: drill

- name: "Drill: compare the drain with its forecast"
  evenkeel.pve.drill_step:
    phase: drained
    drain: "{{ rolling_maintenance_result }}"
  delegate_to: localhost
  connection: local
  register: drill_result
