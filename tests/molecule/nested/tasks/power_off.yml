---
- name: Find the nested cluster's VMs
  ansible.builtin.include_tasks: find_vms.yml

- name: Cut the node's power
  ansible.builtin.include_tasks: on_vms.yml
  vars:
    outer_action: status/stop
    outer_nodes: ["{{ drill_node }}"]
