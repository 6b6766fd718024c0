---
- name: Read the packages' deadline, so that a mistake in it leaves no node drained
  ansible.builtin.set_fact:
    __upgrade_package_seconds: "{{ lookup('evenkeel.pve.option', 'upgrade_package_timeout', default=7200, duration=true) }}"

- name: Find the nodes
  ansible.builtin.import_role:
    name: evenkeel.pve.rolling_maintenance
    tasks_from: identify.yml
    public: false
  vars:
    __rolling_maintenance_nodes: "{{ upgrade_nodes }}"
    __rolling_maintenance_tasks: ""

- name: Prove that each host is the node that it should be, and runs 9.x
  evenkeel.pve.maintenance_upgrade:
    step: identify
    playbook: "{{ __upgrade_playbook }}"
    approval: "{{ __upgrade_approval }}"
    answers: "{{ __rolling_maintenance_answers.results }}"
  delegate_to: localhost
  connection: local
  become: false
  run_once: "{{ __upgrade_once }}"  # noqa: run-once[task]
  ignore_errors: false  # whatever the play says
  register: __upgrade_proof

- name: Ask each node what an upgrade would do
  ansible.builtin.import_role:
    name: evenkeel.pve.rolling_maintenance
    tasks_from: shell.yml
    public: false
  vars:
    __rolling_maintenance_purpose: ask what an upgrade would do
    __rolling_maintenance_on: "{{ __rolling_maintenance_hosts.members }}"
    __rolling_maintenance_commands: "{{ __upgrade_proof.commands }}"

- name: Choose the nodes that need work
  evenkeel.pve.maintenance_upgrade:
    step: choose
    playbook: "{{ __upgrade_playbook }}"
    approval: "{{ __upgrade_approval }}"
    answers: "{{ __rolling_maintenance_answers.results }}"
  delegate_to: localhost
  connection: local
  become: false
  run_once: "{{ __upgrade_once }}"  # noqa: run-once[task]
  register: __upgrade_due

- name: Publish that there is nothing to do, for the next job
  ansible.builtin.set_stats:
    data: "{{ __upgrade_due.published }}"
    aggregate: "{{ 'evenkeel_clusters' in group_names }}"
  run_once: "{{ __upgrade_once }}"  # noqa: run-once[task]
  when: __upgrade_due.published is defined

- name: Upgrade them
  when: __upgrade_due.nodes is truthy
  block:
    - name: Take one node at a time
      ansible.builtin.include_role:
        name: evenkeel.pve.rolling_maintenance
      vars:
        __rolling_maintenance_tasks: "{{ __upgrade_work }}"
        __rolling_maintenance_nodes: "{{ __upgrade_due.nodes }}"
        __rolling_maintenance_remaining_guests: "{{ upgrade_remaining_guests }}"
        __rolling_maintenance_reboot: "{{ lookup('evenkeel.pve.option', 'upgrade_reboot', default='if_needed') }}"
        __rolling_maintenance_timeout: "{{ upgrade_timeout }}"
        __rolling_maintenance_playbook: "{{ __upgrade_playbook }}"
        __rolling_maintenance_packages: "{{ __upgrade_due.packages }}"

    - name: Confirm the versions
      evenkeel.pve.maintenance_upgrade:
        step: confirm
        nodes: "{{ __upgrade_due.nodes }}"
      when: not __rolling_maintenance_hosts.check_mode
      delegate_to: localhost
      connection: local
      become: false
      run_once: "{{ __upgrade_once }}"  # noqa: run-once[task]
