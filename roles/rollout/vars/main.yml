---
__rollout_options:
  policy: "{{ lookup('evenkeel.pve.policy', required=true) }}"
  steps: "{{ rollout_steps }}"
  wait: "{{ rollout_wait }}"
  require_done: "{{ rollout_require_done }}"
  tune: "{{ rollout_tune }}"
  rollout_state: "{{ evenkeel_state | default('') }}"
  balancer_on: "{{ evenkeel_balancer_on | default(false) }}"
  allow_restarts: "{{ evenkeel_allow_restarts | default(false) }}"
  max_moves: "{{ evenkeel_max_moves | default('') }}"
  timeout: "{{ evenkeel_timeout | default('') }}"
  drills:
    live: "{{ evenkeel_drills | default('') }}"
    node: "{{ drill_node | default('') }}"
    accept_outage: "{{ drill_accept_outage | default(false) }}"
    power_off: "{{ drill_power_off_tasks | default('') }}"
    power_on: "{{ drill_power_on_tasks | default('') }}"
    hosts: "{{ groups[evenkeel_nodes | default('evenkeel_nodes')] | default([]) }}"
