---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Forget what a run that broke off has left
      ansible.builtin.import_tasks: ../shared/tasks/forget.yml

    - name: Start the lab
      ansible.builtin.import_role:
        name: evenkeel.pve.lab
      vars:
        lab_cluster: "{{ playbook_dir }}/../shared/files/cluster.yml"
        lab_dir: "{{ molecule_ephemeral_directory }}/lab"
        lab_round_seconds: 0.05
        lab_lifetime: 3600

    - name: Say how to reach it
      ansible.builtin.copy:
        dest: "{{ molecule_ephemeral_directory }}/connection.json"
        content: "{{ reach | to_json }}"
        mode: "0600"
      vars:
        reach:
          disposable_cluster: molecule
          evenkeel_api: "{{ lab_api }}"
          evenkeel_lab_dir: "{{ evenkeel_lab_dir }}"
          drill_power_off_tasks: "{{ drill_power_off_tasks }}"
          drill_power_on_tasks: "{{ drill_power_on_tasks }}"
