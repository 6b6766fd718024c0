---
- name: Connect to the cluster that `create` left
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Learn how to reach it
      ansible.builtin.include_vars: "{{ molecule_ephemeral_directory }}/connection.json"
      no_log: true

    - name: Set what both scenarios share
      ansible.builtin.set_fact:
        evenkeel_policy_file: "{{ playbook_dir }}/files/policy.yml"
        evenkeel_output_dir: "{{ molecule_ephemeral_directory }}/output"
        evenkeel_wait: true
        drill_node: pve3

    - name: Make sure that it is the disposable one
      ansible.builtin.import_tasks: tasks/guard.yml
