---
# Steps build on each other, so check mode imagines them all in one task.
- name: Plan or take the steps
  ansible.builtin.include_tasks: "{{ ansible_check_mode | ternary('plan.yml', 'steps.yml') }}"
