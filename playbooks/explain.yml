---
- name: Explain a guest's moves
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Say where the guest has been and why, and where it may go
          evenkeel.pve.guest_explain:
            guest: "{{ explain_guest | default('', true) }}"
            since: "{{ explain_since | default('') }}"
            policy: "{{ lookup('evenkeel.pve.policy') }}"
          delegate_to: localhost
          connection: local
          register: explain_result

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: explain
          run_once: true  # noqa: run-once[task]
          tags: always
