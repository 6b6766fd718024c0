---
- name: Take the steps
  ansible.builtin.import_tasks: steps.yml
  when: not ansible_check_mode

# Steps build on each other, so check mode imagines them all in one task. A skipped step has
# registered rollout_result, unless tags left out every one.
- name: Plan the steps
  ansible.builtin.include_tasks:
    file: plan.yml
    apply:
      tags: always
  when: ansible_check_mode and rollout_result is defined
  tags: always
