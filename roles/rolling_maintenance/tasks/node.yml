---
- name: Empty the node
  run_once: "{{ __rolling_maintenance_once }}"  # noqa: run-once[task]
  block:
    - name: Check the cluster, and handle the guests that HA will not move from {{ rolling_maintenance_node }}
      evenkeel.pve.maintenance_node:
        step: prepare
        node: "{{ rolling_maintenance_node }}"
        remaining_guests: "{{ __rolling_maintenance_remaining_guests }}"
        reboot: "{{ __rolling_maintenance_reboot }}"
        policy: "{{ lookup('evenkeel.pve.policy') }}"
        timeout: "{{ __rolling_maintenance_timeout }}"
      delegate_to: localhost
      connection: local
      become: false
      register: __rolling_maintenance_prepared

    - name: Begin maintenance mode
      ansible.builtin.import_tasks: shell.yml
      vars:
        __rolling_maintenance_purpose: begin maintenance mode
        __rolling_maintenance_on: ["{{ __rolling_maintenance_member }}"]
        __rolling_maintenance_commands: "{{ __rolling_maintenance_prepared.commands }}"
        __rolling_maintenance_changes: true

    - name: Wait until no guest runs on {{ rolling_maintenance_node }}
      evenkeel.pve.maintenance_node:
        step: drain
        answers: "{{ __rolling_maintenance_answers.results }}"
        receipt: "{{ __rolling_maintenance_prepared.receipt }}"
        remaining_guests: "{{ __rolling_maintenance_remaining_guests }}"
        reboot: "{{ __rolling_maintenance_reboot }}"
        timeout: "{{ __rolling_maintenance_timeout }}"
      delegate_to: localhost
      connection: local
      become: false
      register: __rolling_maintenance_drained

- name: Do the work on {{ rolling_maintenance_node }}
  ansible.builtin.include_tasks: work.yml
  when: inventory_hostname == __rolling_maintenance_member.worker

- name: Check the node
  run_once: "{{ __rolling_maintenance_once }}"  # noqa: run-once[task]
  block:
    - name: Find out whether it needs a reboot
      ansible.builtin.import_tasks: shell.yml
      vars:
        __rolling_maintenance_purpose: find out whether a reboot is needed
        __rolling_maintenance_on: ["{{ __rolling_maintenance_member }}"]
        __rolling_maintenance_commands: "{{ __rolling_maintenance_drained.checks }}"

    - name: Reboot if that is due, and wait for a healthy {{ rolling_maintenance_node }}
      evenkeel.pve.maintenance_node:
        step: verify
        answers: "{{ __rolling_maintenance_answers.results }}"
        receipt: "{{ hostvars[__rolling_maintenance_member.worker].__rolling_maintenance_receipt | default('') }}"
        reboot: "{{ __rolling_maintenance_reboot }}"
        timeout: "{{ __rolling_maintenance_timeout }}"
      delegate_to: localhost
      connection: local
      become: false
      register: __rolling_maintenance_verified

    - name: Bring the node back
      ansible.builtin.import_tasks: return.yml
      vars:
        __rolling_maintenance_release: "{{ __rolling_maintenance_verified.commands }}"

    - name: Record what happened to {{ rolling_maintenance_node }}
      ansible.builtin.set_fact:
        rolling_maintenance_result: >-
          {{ rolling_maintenance_result | combine({'nodes': {rolling_maintenance_node: __rolling_maintenance_outcome}}, recursive=true) }}
      vars:
        __rolling_maintenance_outcome:
          moved: "{{ __rolling_maintenance_drained.moved }}"
          rebooted: "{{ __rolling_maintenance_verified.rebooted }}"
          not_returned: "{{ __rolling_maintenance_returned.not_returned }}"
