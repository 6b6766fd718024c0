---
- name: Guard the balancer
  ansible.builtin.import_playbook: evenkeel.pve.guard
