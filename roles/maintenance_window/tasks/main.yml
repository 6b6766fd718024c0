---
- name: Open the window
  ignore_errors: false  # whatever the play says
  run_once: "{{ __maintenance_window_once }}"  # noqa: run-once[task]
  block:
    - name: Check the play and the task file
      evenkeel.pve.maintenance_hosts:
        work: window
        tasks: "{{ lookup('evenkeel.pve.option', 'maintenance_window_tasks') }}"
        group: "{{ lookup('evenkeel.pve.option', 'evenkeel_nodes', default='evenkeel_nodes') }}"
      register: __maintenance_window_hosts

    - name: Ask each node which cluster it is in
      ansible.builtin.raw: "{{ __maintenance_window_ask.1 }}"
      loop: "{{ __maintenance_window_hosts.members | product(['cat /etc/pve/.members']) }}"
      loop_control:
        loop_var: __maintenance_window_ask
        label: "{{ __maintenance_window_ask.0.node }}"
      delegate_to: "{{ __maintenance_window_ask.0.host | default('localhost') }}"
      check_mode: false
      changed_when: false
      failed_when: false
      ignore_unreachable: true
      ignore_errors: true  # or, with run_once, an unreachable host still ends the play
      register: __maintenance_window_answers

    - name: Disarm HA and wait until every watchdog is released
      evenkeel.pve.maintenance_window:
        state: open
        resource_mode: "{{ maintenance_window_resource_mode }}"
        absent_nodes: "{{ maintenance_window_absent_nodes }}"
        answers: "{{ __maintenance_window_answers.results }}"
        timeout: "{{ maintenance_window_timeout }}"
      delegate_to: localhost
      connection: local
      become: false
      register: __maintenance_window_opening

    - name: Remember whether the window is ours to close
      when: __maintenance_window_is_outermost
      ansible.builtin.set_fact:
        __maintenance_window_opened: "{{ __maintenance_window_opening.claimed }}"

- name: Work while HA is disarmed
  when: not __maintenance_window_hosts.check_mode
  block:
    # A loop, because an import_tasks inside the file cannot see a registered variable in this path.
    - name: Run the tasks
      ansible.builtin.include_tasks: "{{ __maintenance_window_file }}"
      loop: ["{{ __maintenance_window_hosts.tasks }}"]
      loop_control:
        loop_var: __maintenance_window_file
      when: inventory_hostname in __maintenance_window_hosts.workers | difference(__maintenance_window_off)

    - name: Run their handlers inside the window too
      ansible.builtin.meta: flush_handlers
  always:
    - name: Close the window
      ignore_errors: false
      when: __maintenance_window_is_outermost and __maintenance_window_opened
      run_once: "{{ __maintenance_window_once }}"  # noqa: run-once[task]
      block:
        - name: Arm HA once every node has been back for three rounds
          evenkeel.pve.maintenance_window:
            state: closed
            absent_nodes: "{{ maintenance_window_absent_nodes }}"
            timeout: "{{ maintenance_window_timeout }}"
          delegate_to: localhost
          connection: local
          become: false
          register: maintenance_window_result

        - name: Publish how long the cluster was unprotected
          ansible.builtin.set_stats:
            data:
              evenkeel_unprotected_seconds: "{{ maintenance_window_result.unprotected_seconds }}"
            aggregate: false
            per_host: "{{ not __maintenance_window_once }}"
