---
- name: Apply the policy
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Enter the cluster in the fleet overview
          evenkeel.pve.fleet_member:
          when: "'evenkeel_clusters' in group_names"

        - name: Bring the cluster in line with the policy
          evenkeel.pve.policy_apply:
            policy: "{{ lookup('evenkeel.pve.policy', required=true) }}"
            prune: "{{ evenkeel_prune | default(omit) }}"
            allow_restarts: "{{ evenkeel_allow_restarts | default(omit) }}"
            max_moves: "{{ evenkeel_max_moves | default(omit) }}"
            balancer_on: "{{ evenkeel_balancer_on | default(omit) }}"
            fail_on_drift: "{{ evenkeel_fail_on_drift | default(omit) }}"
            approval:
              plan_file: "{{ evenkeel_plan_file | default(none) }}"
              require_plan: "{{ evenkeel_require_plan | default(none) }}"
              plan: "{{ evenkeel_plan | default(none) }}"
              plan_max_age: "{{ evenkeel_plan_max_age | default(none) }}"
          delegate_to: localhost
          connection: local
          register: __apply_result

        - name: Publish the plan, for the next job
          ansible.builtin.set_stats:
            data: "{{ __apply_result.published }}"
            aggregate: "{{ 'evenkeel_clusters' in group_names }}"
          when: __apply_result.published is defined

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: apply
          run_once: true  # noqa: run-once[task]
          tags: always
