---
- name: Upgrade the nodes
  ansible.builtin.import_playbook: evenkeel.pve.upgrade
