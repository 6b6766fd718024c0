---
- name: Stop the lab
  ansible.builtin.command:
    argv: "{{ __lab_command + ['--stop'] }}"
    expand_argument_vars: false
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  environment: "{{ __lab_environment }}"
  delegate_to: localhost
  check_mode: false
  register: __lab_stop
  changed_when: "'has stopped' in __lab_stop.stdout"
