---
- name: Run the failover drills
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

        - name: Run the role
          ansible.builtin.import_role:
            name: evenkeel.pve.drill

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: drill
          run_once: true  # noqa: run-once[task]
          tags: always
