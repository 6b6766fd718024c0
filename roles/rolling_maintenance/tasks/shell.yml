---
# No result fails here, since an unreachable host would skip `always`. The next step judges them.
- name: Use the shell to {{ __rolling_maintenance_purpose }}
  ansible.builtin.raw: "{{ __rolling_maintenance_ask.1 }}"
  loop: "{{ __rolling_maintenance_on | product(__rolling_maintenance_commands) }}"
  loop_control:
    loop_var: __rolling_maintenance_ask
    label: "{{ __rolling_maintenance_ask.1 }}"
    break_when: __rolling_maintenance_changes | default(false) and __rolling_maintenance_answers.rc | default(1) != 0
  delegate_to: "{{ __rolling_maintenance_ask.0.host | default('localhost') }}"
  run_once: "{{ __rolling_maintenance_once }}"  # noqa: run-once[task]
  check_mode: false
  changed_when: __rolling_maintenance_changes | default(false)
  failed_when: false
  ignore_unreachable: true
  ignore_errors: true  # or, with run_once, an unreachable host still ends the play
  register: __rolling_maintenance_answers
