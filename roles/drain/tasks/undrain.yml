---
- name: Bring the nodes back
  module_defaults:
    evenkeel.pve.drain_step: "{{ __drain_options | combine({'playbook': 'undrain'}) }}"
  ignore_errors: false  # whatever the play says
  run_once: "{{ __drain_once }}"  # noqa: run-once[task]
  block:
    - name: Read what each drain has left to undo
      evenkeel.pve.drain_step:
        step: choose
        nodes: "{{ drain_nodes }}"
        policy: "{{ lookup('evenkeel.pve.policy') }}"
      delegate_to: localhost
      connection: local
      become: false
      register: __drain_due

    - name: Work on the nodes
      when: __drain_due.nodes is truthy
      block:
        # By position: in a fleet, Ansible would run equal items in the order of the first cluster.
        - name: Take one node at a time
          ansible.builtin.include_tasks: undrain_node.yml
          loop: "{{ range(__drain_due.nodes | length) | list }}"
          loop_control:
            loop_var: __drain_turn
            label: "{{ __drain_node }}"
          vars:
            __drain_node: "{{ __drain_due.nodes[__drain_turn] }}"
      always:
        - name: Resume the balancer
          evenkeel.pve.drain_step:
            step: finish
          delegate_to: localhost
          connection: local
          become: false
