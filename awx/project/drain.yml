---
- name: Take nodes out of service
  ansible.builtin.import_playbook: evenkeel.pve.drain
