---
- name: Restore the power of the lab's node {{ drill_node }}
  ansible.builtin.include_tasks: event.yml
  vars:
    lab_event: node-up {{ drill_node }}
