---
- name: Take nodes out of service until undrain
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: evenkeel.pve.drain

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: drain
          run_once: true  # noqa: run-once[task]
          tags: always
