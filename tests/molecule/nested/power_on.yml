---
- name: Find the nested cluster's VMs
  ansible.builtin.import_tasks: find_vms.yml

- name: Restore the node's power
  ansible.builtin.import_tasks: on_vms.yml
  vars:
    outer_action: status/start
    outer_nodes: ["{{ drill_node }}"]
