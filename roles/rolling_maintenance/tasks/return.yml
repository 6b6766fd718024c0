---
- name: End maintenance mode
  ansible.builtin.import_tasks: shell.yml
  vars:
    __rolling_maintenance_purpose: end maintenance mode
    __rolling_maintenance_on: ["{{ __rolling_maintenance_member }}"]
    __rolling_maintenance_commands: "{{ __rolling_maintenance_release }}"
    __rolling_maintenance_changes: true

- name: Return the guests to {{ rolling_maintenance_node }}
  evenkeel.pve.maintenance_node:
    step: return
    answers: "{{ __rolling_maintenance_answers.results }}"
    timeout: "{{ __rolling_maintenance_timeout }}"
  delegate_to: localhost
  connection: local
  become: false
  run_once: "{{ __rolling_maintenance_once }}"  # noqa: run-once[task]
  register: __rolling_maintenance_returned
