---
- name: Check the cluster, and handle the guests that HA will not move from {{ __drain_node }}
  evenkeel.pve.drain_step:
    step: prepare
    nodes: "{{ __drain_plan.order[__drain_turn:] }}"
    policy: "{{ lookup('evenkeel.pve.policy') }}"
  delegate_to: localhost
  connection: local
  become: false
  register: __drain_prepared

- name: Begin maintenance mode
  ansible.builtin.import_role:
    name: evenkeel.pve.rolling_maintenance
    tasks_from: shell.yml
    public: false
  vars:
    __rolling_maintenance_purpose: begin maintenance mode
    __rolling_maintenance_on: "{{ __drain_members }}"
    __rolling_maintenance_commands: "{{ __drain_prepared.commands }}"
    __rolling_maintenance_changes: true

- name: Wait until no guest runs on {{ __drain_node }}
  evenkeel.pve.drain_step:
    step: empty
    answers: "{{ __rolling_maintenance_answers.results }}"
    receipt: "{{ __drain_prepared.receipt }}"
  delegate_to: localhost
  connection: local
  become: false
