---
- name: Report the room for more guests
  ansible.builtin.import_playbook: evenkeel.pve.capacity
