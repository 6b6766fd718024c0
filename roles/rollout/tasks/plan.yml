---
- name: The plan of every step
  evenkeel.pve.rollout_step:
    upgrade: "{{ rollout_upgrade }}"
  module_defaults:
    evenkeel.pve.rollout_step: "{{ __rollout_options }}"
  delegate_to: localhost
  connection: local
  register: rollout_result
