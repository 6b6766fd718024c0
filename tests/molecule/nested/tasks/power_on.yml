---
- name: Find the nested cluster's VMs
  ansible.builtin.include_tasks: find_vms.yml

- name: Restore the node's power
  ansible.builtin.include_tasks: on_vms.yml
  vars:
    outer_action: status/start
    outer_nodes: ["{{ drill_node }}"]
