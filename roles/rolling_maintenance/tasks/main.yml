---
- name: Find the nodes
  ansible.builtin.import_tasks: identify.yml

- name: Plan the run
  module_defaults:
    evenkeel.pve.maintenance_node: "{{ __rolling_maintenance_binding }}"
  ignore_errors: false  # whatever the play says
  run_once: "{{ __rolling_maintenance_once }}"  # noqa: run-once[task]
  block:
    - name: Forecast each drain and pause the balancer
      evenkeel.pve.maintenance_node:
        step: begin
        answers: "{{ __rolling_maintenance_answers.results }}"
        remaining_guests: "{{ __rolling_maintenance_remaining_guests }}"
        reboot: "{{ __rolling_maintenance_reboot }}"
        has_tasks: "{{ __rolling_maintenance_hosts.tasks is truthy }}"
        packages: "{{ __rolling_maintenance_packages }}"
        policy: "{{ lookup('evenkeel.pve.policy') }}"
        timeout: "{{ __rolling_maintenance_timeout }}"
      delegate_to: localhost
      connection: local
      become: false
      register: __rolling_maintenance_plan

    - name: Publish the plan, for the next job
      ansible.builtin.set_stats:
        data: "{{ __rolling_maintenance_plan.published }}"
        aggregate: "{{ 'evenkeel_clusters' in group_names }}"
      when: __rolling_maintenance_plan.published is defined

    - name: Record the plan
      ansible.builtin.set_fact:
        rolling_maintenance_result:
          order: "{{ __rolling_maintenance_plan.order }}"
          drains: "{{ __rolling_maintenance_plan.drains }}"
          nodes: {}

- name: Work on the nodes
  module_defaults:
    evenkeel.pve.maintenance_node: "{{ __rolling_maintenance_binding }}"
  ignore_errors: false  # whatever the play says
  when: not __rolling_maintenance_hosts.check_mode
  block:
    # By position: in a fleet, Ansible would run equal items in the order of the first cluster.
    - name: Take one node at a time
      ansible.builtin.include_tasks: node.yml
      loop: "{{ range(__rolling_maintenance_plan.order | length) | list }}"
      loop_control:
        loop_var: __rolling_maintenance_turn
        label: "{{ rolling_maintenance_node }}"
      vars:
        rolling_maintenance_node: "{{ __rolling_maintenance_plan.order[__rolling_maintenance_turn] }}"
  always:
    - name: Resume the balancer
      evenkeel.pve.maintenance_node:
        step: finish
        timeout: "{{ __rolling_maintenance_timeout }}"
      delegate_to: localhost
      connection: local
      become: false
      run_once: "{{ __rolling_maintenance_once }}"  # noqa: run-once[task]
      register: __rolling_maintenance_finish

    - name: Undo a drain that failed before the work began
      ansible.builtin.include_tasks: return.yml
      when: __rolling_maintenance_finish.node is truthy
      vars:
        rolling_maintenance_node: "{{ __rolling_maintenance_finish.node }}"
        __rolling_maintenance_release: "{{ __rolling_maintenance_finish.commands }}"
