---
- name: Upgrade the nodes, one at a time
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
            name: evenkeel.pve.upgrade

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: upgrade
          run_once: true  # noqa: run-once[task]
          tags: always
