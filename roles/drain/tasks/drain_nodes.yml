---
- name: Find the nodes
  ansible.builtin.import_role:
    name: evenkeel.pve.rolling_maintenance
    tasks_from: identify.yml
    public: false
  vars:
    __rolling_maintenance_nodes: "{{ __drain_due.nodes }}"
    __rolling_maintenance_tasks: ""

- name: Forecast each drain and pause the balancer
  evenkeel.pve.drain_step:
    step: begin
    answers: "{{ __rolling_maintenance_answers.results }}"
    policy: "{{ lookup('evenkeel.pve.policy') }}"
  delegate_to: localhost
  connection: local
  become: false
  register: __drain_plan

- name: Work on the nodes
  when: not __rolling_maintenance_hosts.check_mode
  block:
    # By position: in a fleet, Ansible would run equal items in the order of the first cluster.
    - name: Take one node at a time
      ansible.builtin.include_tasks: drain_node.yml
      loop: "{{ range(__drain_plan.order | length) | list }}"
      loop_control:
        loop_var: __drain_turn
        label: "{{ __drain_node }}"
      vars:
        __drain_node: "{{ __drain_plan.order[__drain_turn] }}"
  always:
    - name: Resume the balancer
      evenkeel.pve.drain_step:
        step: finish
      delegate_to: localhost
      connection: local
      become: false
      register: __drain_finish

    - name: Undo a drain that failed
      ansible.builtin.include_tasks: return.yml
      when: __drain_finish.node is truthy
      vars:
        __drain_node: "{{ __drain_finish.node }}"
        __drain_commands: "{{ __drain_finish.commands }}"
