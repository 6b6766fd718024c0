---
- name: Run tasks while HA is disarmed
  ansible.builtin.import_playbook: evenkeel.pve.maintenance_window
