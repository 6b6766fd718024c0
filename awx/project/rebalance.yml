---
- name: Rebalance the cluster
  ansible.builtin.import_playbook: evenkeel.pve.rebalance
