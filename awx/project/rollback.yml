---
- name: Roll back the load balancer
  ansible.builtin.import_playbook: evenkeel.pve.rollback
