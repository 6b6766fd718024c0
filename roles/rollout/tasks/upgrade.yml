---
- name: Upgrade the nodes, one at a time
  ansible.builtin.include_role:
    name: evenkeel.pve.upgrade
  vars:
    __upgrade_playbook: rollout

- name: "Step 1: check the upgraded cluster's health"
  evenkeel.pve.rollout_step:
    step: 1
  delegate_to: localhost
  connection: local
  register: rollout_result
