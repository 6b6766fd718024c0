---
- name: Audit the cluster
  ansible.builtin.import_playbook: evenkeel.pve.audit
