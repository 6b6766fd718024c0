---
- name: Drain the nodes
  module_defaults:
    evenkeel.pve.drain_step: "{{ __drain_options }}"
  ignore_errors: false  # whatever the play says
  run_once: "{{ __drain_once }}"  # noqa: run-once[task]
  block:
    - name: Choose the nodes that are not drained yet
      evenkeel.pve.drain_step:
        step: choose
        nodes: "{{ drain_nodes }}"
      delegate_to: localhost
      connection: local
      become: false
      register: __drain_due

    - name: Empty them
      ansible.builtin.include_tasks: drain_nodes.yml
      when: __drain_due.nodes is truthy
