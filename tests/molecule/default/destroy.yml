---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Stop the lab
      ansible.builtin.import_role:
        name: evenkeel.pve.lab
      vars:
        lab_state: stopped
        lab_dir: "{{ molecule_ephemeral_directory }}/lab"

    - name: Forget the cluster and its state
      ansible.builtin.import_tasks: ../shared/tasks/forget.yml
