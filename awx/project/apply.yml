---
- name: Apply the policy
  ansible.builtin.import_playbook: evenkeel.pve.apply
