---
- name: Start the lab
  ansible.builtin.command:
    argv: "{{ __lab_command + __lab_flags }}"
    stdin: "{{ lab_cluster | to_json if lab_cluster is mapping else omit }}"
    expand_argument_vars: false
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    __lab_file: "{{ lab_cluster | default(undef(), true) | mandatory('Set lab_cluster to a snapshot, or to its file.') }}"
    __lab_flags:
      - --detach
      - --cluster={{ '/dev/stdin' if __lab_file is mapping else __lab_file | expanduser | realpath }}
      - --round-seconds={{ lookup('evenkeel.pve.option', 'lab_round_seconds', default=0.1) }}
      - --lifetime={{ lookup('evenkeel.pve.option', 'lab_lifetime', default=14400, duration=true) }}
  environment: "{{ __lab_environment }}"
  delegate_to: localhost
  check_mode: false
  changed_when: __lab_start.rc == 0
  failed_when: false
  register: __lab_start

- name: Check that it has started
  ansible.builtin.assert:
    that: __lab_start.rc == 0
    fail_msg: "The lab did not start. {{ __lab_start.stderr or __lab_start.msg }}"
    quiet: true

- name: Tell the tasks that follow how to reach it
  ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
    lab_api:
      api_host: "{{ __lab_env.PROXMOX_HOST }}"
      api_port: "{{ __lab_env.PROXMOX_PORT | int }}"
      api_user: "{{ __lab_env.PROXMOX_USER }}"
      api_token_id: "{{ __lab_env.PROXMOX_TOKEN_ID }}"
      api_token_secret: "{{ __lab_env.PROXMOX_TOKEN_SECRET }}"
      api_fingerprint: "{{ __lab_details.fingerprint }}"
      ca_path: "{{ __lab_env.PROXMOX_CA_PATH }}"
      validate_certs: true
    lab_probe_url: "{{ __lab_details.probe_url }}"
    evenkeel_nodes: "{{ __lab_group }}"
    evenkeel_lab_dir: "{{ __lab_dir }}"
    drill_power_off_tasks: "{{ role_path }}/tasks/power_off.yml"
    drill_power_on_tasks: "{{ role_path }}/tasks/power_on.yml"
  no_log: true

# The suffix keeps them apart from real nodes of the same name.
- name: Add its nodes to the inventory
  ansible.builtin.add_host:
    name: "{{ __lab_node }}.lab"
    groups: "{{ __lab_group }}"
    ansible_connection: evenkeel.pve.lab
    ansible_python_interpreter: /usr/bin/python3
    evenkeel_lab_dir: "{{ __lab_dir }}"
    evenkeel_node_name: "{{ __lab_node }}"
  loop: "{{ __lab_details.hosts | list }}"
  loop_control:
    loop_var: __lab_node
  changed_when: false
