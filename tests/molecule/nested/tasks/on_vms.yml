---
# Asks the outer API for `outer_action` on the VMs of `outer_nodes`, and waits for each task.
- name: Act on the outer host
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    api: https://{{ outer_api.api_host }}:{{ outer_api.api_port | default(8006) }}/api2/json
    token: PVEAPIToken={{ outer_api.api_user }}!{{ outer_api.api_token_id }}={{ outer_api.api_token_secret }}
    vmids: "{{ outer_nodes | map('extract', nested_vms) | map('int') }}"
  module_defaults:
    ansible.builtin.uri:
      ca_path: "{{ outer_api.ca_path | default(omit) }}"
      headers:
        Authorization: "{{ token }}"
      use_proxy: false
  block:
    - name: Ask for {{ outer_action }}
      ansible.builtin.uri:
        url: "{{ api }}/nodes/{{ vm.node }}/qemu/{{ vm.vmid }}/{{ outer_action }}"
        method: POST
      loop: "{{ outer.snapshot.guests | selectattr('vmid', 'in', vmids) }}"
      loop_control:
        loop_var: vm
        label: "{{ vm.vmid }}"
      changed_when: true
      failed_when: false
      no_log: true  # the token is among its arguments
      register: outer_asked

    - name: Stop if the outer host refused
      ansible.builtin.assert:
        that: outer_asked.results | map(attribute='status') | unique == [200]
        fail_msg: "{{ outer_asked.results | map(attribute='msg') }}"
        quiet: true

    - name: Wait for the outer host to finish
      ansible.builtin.uri:
        url: "{{ api }}/nodes/{{ asked.vm.node }}/tasks/{{ asked.json.data | urlencode }}/status"
      loop: "{{ outer_asked.results }}"
      loop_control:
        loop_var: asked
        label: "{{ asked.vm.vmid }}"
      register: outer_task
      until: outer_task.json.data.status | default('') == 'stopped'
      retries: 150
      delay: 2
      no_log: true

    - name: Stop if a task failed there
      ansible.builtin.assert:
        that: outcomes | reject('match', 'OK|WARNINGS') | length == 0
        fail_msg: "{{ outcomes }}"
        quiet: true
      vars:
        outcomes: "{{ outer_task.results | map(attribute='json.data.exitstatus') }}"
