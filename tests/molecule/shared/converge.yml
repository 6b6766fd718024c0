---
- name: Connect
  ansible.builtin.import_playbook: connect.yml

- name: Roll out
  ansible.builtin.import_playbook: evenkeel.pve.rollout
