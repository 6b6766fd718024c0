---
# Variables: recover_run, recover_timeout.
- name: Undo what a cancelled or crashed run left
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Resume the balancer and arm HA where a run of ours could not
          evenkeel.pve.maintenance_recover:
            run: "{{ recover_run | default('') }}"
            timeout: "{{ recover_timeout | default(omit) }}"
          delegate_to: localhost
          connection: local
          register: recover_result

        - name: Bring back the node that it left out of service
          ansible.builtin.include_role:
            name: evenkeel.pve.rolling_maintenance
            tasks_from: recover.yml
          when: recover_result.node is truthy
          vars:
            rolling_maintenance_node: "{{ recover_result.node }}"
            __rolling_maintenance_nodes: "{{ recover_result.node }}"
            __rolling_maintenance_tasks: ""
            __rolling_maintenance_timeout: "{{ recover_timeout | default('') }}"
            __rolling_maintenance_release: "{{ recover_result.commands }}"

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: recover
          run_once: true  # noqa: run-once[task]
          tags: always
