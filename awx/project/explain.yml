---
- name: Explain a guest's moves
  ansible.builtin.import_playbook: evenkeel.pve.explain
