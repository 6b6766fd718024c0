---
- name: Find the nested cluster's VMs
  ansible.builtin.import_tasks: find_vms.yml

- name: Cut the node's power
  ansible.builtin.import_tasks: on_vms.yml
  vars:
    outer_action: status/stop
    outer_nodes: ["{{ drill_node }}"]
