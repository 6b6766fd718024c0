---
- name: Bring drained nodes back into service
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Undo their drains
          ansible.builtin.import_role:
            name: evenkeel.pve.drain
            tasks_from: undrain

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: undrain
          run_once: true  # noqa: run-once[task]
          tags: always
