---
- name: Create
  hosts: localhost
  gather_facts: false
  vars:
    outer_nodes: "{{ nested_vms | list }}"
  tasks:
    - name: Forget what a run that broke off has left
      ansible.builtin.import_tasks: ../shared/tasks/forget.yml

    - name: Find the nested cluster's VMs
      ansible.builtin.import_tasks: tasks/find_vms.yml

    - name: Roll them back, and start them
      ansible.builtin.include_tasks: tasks/on_vms.yml
      loop: ["snapshot/{{ nested_snapshot }}/rollback", status/start]
      loop_control:
        loop_var: outer_action

    - name: Wait for the cluster and its guests
      evenkeel.pve.cluster_info:
      module_defaults:
        group/evenkeel.pve.api: "{{ evenkeel_api }}"
      register: inner
      until:
        - inner.snapshot.quorate | default(false)
        - inner.snapshot.nodes | map(attribute='status') | unique == ['online']
        - inner.snapshot.guests | rejectattr('template', 'defined') | map(attribute='status') | unique == ['running']
      retries: 120
      delay: 5

    - name: Make sure that it is the disposable one
      ansible.builtin.import_tasks: ../shared/tasks/guard.yml

    - name: Say how to reach it
      ansible.builtin.copy:
        dest: "{{ molecule_ephemeral_directory }}/connection.json"
        content: "{{ reach | to_json }}"
        mode: "0600"
      vars:
        reach:
          disposable_cluster: "{{ disposable_cluster }}"
          evenkeel_api: "{{ evenkeel_api }}"
          drill_power_off_tasks: "{{ playbook_dir }}/tasks/power_off.yml"
          drill_power_on_tasks: "{{ playbook_dir }}/tasks/power_on.yml"
