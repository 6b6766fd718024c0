---
- name: Check the play, the inventory and the task file
  evenkeel.pve.maintenance_hosts:
    work: rolling
    tasks: "{{ __rolling_maintenance_tasks }}"
    nodes: "{{ __rolling_maintenance_nodes }}"
    group: "{{ lookup('evenkeel.pve.option', 'evenkeel_nodes', default='evenkeel_nodes') }}"
  run_once: "{{ __rolling_maintenance_once }}"  # noqa: run-once[task]
  ignore_errors: false  # whatever the play says
  register: __rolling_maintenance_hosts

- name: Ask each host which node it is
  ansible.builtin.import_tasks: shell.yml
  vars:
    __rolling_maintenance_purpose: ask each host which node it is
    __rolling_maintenance_on: "{{ __rolling_maintenance_hosts.members }}"
    __rolling_maintenance_commands: [cat /etc/pve/.members]
