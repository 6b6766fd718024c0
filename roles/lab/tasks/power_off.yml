---
- name: Cut the power of the lab's node {{ drill_node }}
  ansible.builtin.include_tasks: event.yml
  vars:
    lab_event: node-down {{ drill_node }}
