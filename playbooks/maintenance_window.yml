---
# The tasks run on maintenance_window_hosts. localhost is there to arm HA if those all drop out.
- name: Run tasks while HA is disarmed
  hosts: >-
    {{ lookup('evenkeel.pve.hosts', 'localhost',
              lookup('evenkeel.pve.option', 'maintenance_window_hosts', default='evenkeel_nodes'), fleet=false) }}
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: evenkeel.pve.maintenance_window

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: maintenance_window
          run_once: true  # noqa: run-once[task]
          tags: always
