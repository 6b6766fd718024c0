---
# Variables: maintenance_window_resource_mode (freeze or ignore), maintenance_window_timeout.
- name: Open a window that stays open
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Disarm HA and wait until every watchdog is released
          evenkeel.pve.maintenance_window:
            state: open
            across_runs: true
            resource_mode: "{{ maintenance_window_resource_mode | default('') }}"
            timeout: "{{ maintenance_window_timeout | default(omit) }}"
          delegate_to: localhost
          connection: local

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: disarm
          run_once: true  # noqa: run-once[task]
          tags: always
