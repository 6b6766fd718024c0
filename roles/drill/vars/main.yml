---
__drill_drain_timeout: "{{ lookup('evenkeel.pve.option', 'evenkeel_timeout', 'rolling_maintenance_timeout') }}"
__drill_options:
  policy: "{{ lookup('evenkeel.pve.policy') }}"
  rollout_state: "{{ evenkeel_state | default('') }}"
  timeout: "{{ evenkeel_timeout | default('') }}"
  exercise: "{{ drill_result.exercise | default({}) }}"
  approval: "{{ __drill_approval | default({}) }}"
  drills:
    live: "{{ lookup('evenkeel.pve.option', 'drill_live', 'evenkeel_drills') }}"
    node: "{{ drill_node }}"
    accept_outage: "{{ drill_accept_outage }}"
    power_off: "{{ drill_power_off_tasks }}"
    power_on: "{{ drill_power_on_tasks }}"
    hosts: "{{ groups[lookup('evenkeel.pve.option', 'evenkeel_nodes', default='evenkeel_nodes')] | default([]) }}"
