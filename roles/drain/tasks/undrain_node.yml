---
- name: Find the node
  ansible.builtin.import_role:
    name: evenkeel.pve.rolling_maintenance
    tasks_from: identify.yml
    public: false
  vars:
    __rolling_maintenance_nodes: ["{{ __drain_node }}"]
    __rolling_maintenance_tasks: ""

- name: Pause the balancer, and wait for a steady {{ __drain_node }}
  evenkeel.pve.drain_step:
    step: release
    answers: "{{ __rolling_maintenance_answers.results }}"
  delegate_to: localhost
  connection: local
  become: false
  register: __drain_released

- name: Bring the node back
  ansible.builtin.import_tasks: return.yml
  vars:
    __drain_commands: "{{ __drain_released.commands }}"
