---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Forget the cluster and its state
      ansible.builtin.import_tasks: ../shared/tasks/forget.yml

    - name: Find the nested cluster's VMs
      ansible.builtin.import_tasks: tasks/find_vms.yml

    - name: Switch them off
      ansible.builtin.import_tasks: tasks/on_vms.yml
      vars:
        outer_action: status/stop
        outer_nodes: "{{ nested_vms | list }}"
