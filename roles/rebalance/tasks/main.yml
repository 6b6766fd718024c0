---
- name: Plan the moves, and make them unless the level is recommend
  evenkeel.pve.rebalance:
    level: "{{ lookup('evenkeel.pve.option', 'rebalance_level', default='recommend') }}"
    policy: "{{ lookup('evenkeel.pve.policy') }}"
    plan: "{{ rebalance_plan }}"
    plan_file: "{{ rebalance_plan_file }}"
    plan_max_age: "{{ rebalance_plan_max_age }}"
    goal: "{{ rebalance_goal }}"
    target: "{{ rebalance_target }}"
    over: "{{ rebalance_over }}"
    max_moves: "{{ lookup('evenkeel.pve.option', 'rebalance_max_moves', 'evenkeel_max_moves') }}"
    max_memory: "{{ rebalance_max_memory }}"
    min_gain: "{{ rebalance_min_gain }}"
    protect_failover: "{{ rebalance_protect_failover }}"
    include_unmanaged: "{{ rebalance_include_unmanaged }}"
    protected: "{{ rebalance_protected }}"
    quiet_period: "{{ rebalance_quiet_period }}"
    probe_limit: "{{ rebalance_probe_limit }}"
    settle: "{{ rebalance_settle }}"
    timeout: "{{ rebalance_timeout }}"
  delegate_to: localhost
  connection: local
  register: rebalance_result

- name: Publish the plan for a later job, which has no files
  ansible.builtin.set_stats:
    data: "{{ rebalance_result.published }}"
  when: rebalance_result.published is defined
