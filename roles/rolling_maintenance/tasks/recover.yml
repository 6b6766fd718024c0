---
- name: Find the node
  ansible.builtin.import_tasks: identify.yml

- name: Prove that the host is {{ rolling_maintenance_node }}
  evenkeel.pve.maintenance_upgrade:
    step: identify
    answers: "{{ __rolling_maintenance_answers.results }}"
  delegate_to: localhost
  connection: local
  become: false

- name: Bring the node back
  ansible.builtin.import_tasks: return.yml
