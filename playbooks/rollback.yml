---
- name: Roll back the load balancer
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        # No fleet_member task: it reads the policy, and a broken one must not hold up an emergency stop.
        - name: Run the role
          ansible.builtin.import_role:
            name: evenkeel.pve.rollback

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: rollback
          run_once: true  # noqa: run-once[task]
          tags: always
