---
# With the nodes in the play, localhost is left to resume the balancer when one becomes unreachable.
- name: Work on the nodes, one at a time
  hosts: "{{ lookup('evenkeel.pve.hosts', 'localhost', lookup('evenkeel.pve.option', 'evenkeel_nodes', default='evenkeel_nodes')) }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) if 'evenkeel_clusters' in groups else 0 }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: evenkeel.pve.rolling_maintenance

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: rolling_maintenance
          run_once: true  # noqa: run-once[task]
          tags: always
