---
- name: The plan of every step
  evenkeel.pve.rollout_step:
    upgrade: "{{ __rollout_upgrade }}"
  module_defaults:
    evenkeel.pve.rollout_step: "{{ __rollout_options }}"
  delegate_to: localhost
  connection: local
  register: rollout_result

- name: Publish the plan, for the next job
  ansible.builtin.set_stats:
    data: "{{ rollout_result.published }}"
    aggregate: "{{ 'evenkeel_clusters' in group_names }}"
  when: rollout_result.published is defined
