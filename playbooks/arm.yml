---
# Variables: maintenance_window_absent_nodes, maintenance_window_timeout.
- name: Close any window
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Arm HA once every node has been back for three rounds
          evenkeel.pve.maintenance_window:
            state: closed
            across_runs: true
            absent_nodes: "{{ maintenance_window_absent_nodes | default(omit) }}"
            timeout: "{{ maintenance_window_timeout | default(omit) }}"
          delegate_to: localhost
          connection: local
          register: maintenance_window_result

        - name: Publish how long the cluster was unprotected
          ansible.builtin.set_stats:
            data:
              evenkeel_unprotected_seconds: "{{ maintenance_window_result.unprotected_seconds }}"
            aggregate: false
            per_host: "{{ 'evenkeel_clusters' in group_names }}"

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: arm
          run_once: true  # noqa: run-once[task]
          tags: always
