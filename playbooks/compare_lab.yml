---
- name: Compare the cluster's replies with what the lab assumes
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Ask both the same questions
          evenkeel.pve.lab_compare:
          delegate_to: localhost
          connection: local

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: compare_lab
          run_once: true  # noqa: run-once[task]
          tags: always
