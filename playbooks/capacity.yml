---
- name: Report the room for more guests
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Enter the cluster in the fleet overview
          evenkeel.pve.fleet_member:
          when: "'evenkeel_clusters' in group_names"

        - name: Count the guests that fit, and write the report
          evenkeel.pve.cluster_capacity:
            policy: "{{ lookup('evenkeel.pve.policy') }}"
            guest: "{{ capacity_guest | default(none) }}"
            what_if: "{{ capacity_what_if | default(none) }}"
          delegate_to: localhost
          connection: local
          register: capacity_result

        - name: Publish the counts
          ansible.builtin.set_stats:
            data: "{{ capacity_result.published }}"
            aggregate: "{{ 'evenkeel_clusters' in group_names }}"

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: capacity
          run_once: true  # noqa: run-once[task]
          tags: always
