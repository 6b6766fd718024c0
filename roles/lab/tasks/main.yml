---
- name: Start or stop the lab
  ansible.builtin.include_tasks: "{{ lab_state }}.yml"
