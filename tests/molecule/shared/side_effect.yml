---
- name: Connect
  ansible.builtin.import_playbook: connect.yml

- name: Cut a node's power, and restore it
  ansible.builtin.import_playbook: evenkeel.pve.drill
  vars:
    evenkeel_drills: node_loss
