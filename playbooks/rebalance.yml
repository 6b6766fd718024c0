---
- name: Rebalance the cluster
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  pre_tasks:
    - name: Enter the cluster in the fleet overview
      evenkeel.pve.fleet_member:
      when: "'evenkeel_clusters' in group_names"
  roles:
    - evenkeel.pve.rebalance
