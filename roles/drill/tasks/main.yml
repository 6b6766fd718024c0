---
- name: Find and parse the power tasks, so that a typo cannot leave a node off
  evenkeel.pve.maintenance_hosts:
    work: window
    tasks: "{{ item }}"
  loop: "{{ [drill_power_off_tasks, drill_power_on_tasks] | select | map('trim') | select }}"
  register: __drill_power

- name: Run the drills
  module_defaults:
    evenkeel.pve.drill_step: "{{ __drill_options }}"
  block:
    - name: Check that the drills are safe on this cluster
      evenkeel.pve.drill_step:
        phase: begin
        exercise: {}
      delegate_to: localhost
      connection: local
      register: drill_result

    - name: Drill, and end the pause whatever happens
      block:
        - name: Run each live drill
          ansible.builtin.include_tasks: "{{ __drill_name }}.yml"
          loop: "{{ drill_result.live }}"
          loop_control:
            loop_var: __drill_name

        - name: End the drills
          evenkeel.pve.drill_step:
            phase: end
            simulate: "{{ __drill_simulates | default(true) }}"
          delegate_to: localhost
          connection: local
          register: drill_result

      rescue:
        - name: End the balancer's pause
          evenkeel.pve.drill_step:
            phase: end
            simulate: false
          delegate_to: localhost
          connection: local

        - name: Stop at the failed drill
          ansible.builtin.fail:
            msg: "{{ ansible_failed_result.msg | default('A drill failed; see above.') }}"
