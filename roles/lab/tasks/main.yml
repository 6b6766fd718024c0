---
- name: Start or stop the lab
  ansible.builtin.include_tasks:
    file: "{{ lookup('evenkeel.pve.option', 'lab_state', default='started', choices=['started', 'stopped']) }}.yml"
