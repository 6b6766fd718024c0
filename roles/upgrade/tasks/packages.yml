---
# No command fails here, since an unreachable host would skip `always`. The last task judges them.
- name: Start the upgrade, detached from this session, on {{ rolling_maintenance_node }}
  ansible.builtin.raw: "{{ __upgrade_proof.install.start }}"
  changed_when: true
  failed_when: false
  ignore_unreachable: true

# A loop, because `until` gives up when the connection breaks.
- name: Wait for the upgrade of {{ rolling_maintenance_node }}
  ansible.builtin.raw: "{{ __upgrade_proof.install.status }}"
  loop: "{{ range(0, __upgrade_package_seconds | int, __upgrade_poll_seconds) | list }}"
  loop_control:
    loop_var: __upgrade_waited
    label: "{{ __upgrade_waited }} s"
    pause: "{{ __upgrade_poll_seconds }}"
    break_when: __upgrade_status.stdout | default('') is search('ActiveState=(?!activating)')
  changed_when: false
  failed_when: false
  ignore_unreachable: true
  register: __upgrade_status

- name: Ask how it went on {{ rolling_maintenance_node }}
  ansible.builtin.raw: "{{ __upgrade_ask.1 }}"
  loop: "{{ [__rolling_maintenance_member] | product(__upgrade_proof.install.checks) }}"
  loop_control:
    loop_var: __upgrade_ask
    label: "{{ __upgrade_ask.1 }}"
  changed_when: false
  failed_when: false
  ignore_unreachable: true
  register: __upgrade_answers

- name: Stop unless every package is installed on {{ rolling_maintenance_node }}
  evenkeel.pve.maintenance_upgrade:
    step: installed
    answers: "{{ __upgrade_answers.results }}"
  delegate_to: localhost
  connection: local
  become: false
