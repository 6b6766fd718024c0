---
- name: Roll back
  evenkeel.pve.rollout_rollback:
    to: "{{ lookup('evenkeel.pve.option', 'rollback_to', 'evenkeel_rollback') }}"
    rollout_state: "{{ evenkeel_state | default('') }}"
    balancer_on: "{{ evenkeel_balancer_on | default(false) }}"
    timeout: "{{ evenkeel_timeout | default('') }}"
  delegate_to: localhost
  connection: local
  register: rollback_result

- name: Publish the state, for the next job
  ansible.builtin.set_stats:
    data: "{{ rollback_result.published }}"
    aggregate: "{{ 'evenkeel_clusters' in group_names }}"
  when: rollback_result.published is defined
