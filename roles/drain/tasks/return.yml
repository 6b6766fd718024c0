---
- name: End maintenance mode
  ansible.builtin.import_role:
    name: evenkeel.pve.rolling_maintenance
    tasks_from: shell.yml
    public: false
  vars:
    __rolling_maintenance_purpose: end maintenance mode
    __rolling_maintenance_on: "{{ __drain_members }}"
    __rolling_maintenance_commands: "{{ __drain_commands }}"
    __rolling_maintenance_changes: true

- name: Return the guests to {{ __drain_node }}
  evenkeel.pve.drain_step:
    step: return
    answers: "{{ __rolling_maintenance_answers.results }}"
  delegate_to: localhost
  connection: local
  become: false
