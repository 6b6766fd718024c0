---
- name: Rebalance the cluster
  hosts: "{{ 'evenkeel_clusters' if 'evenkeel_clusters' in groups else 'localhost' }}"
  serial: "{{ evenkeel_serial | default(0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}) }}"
  pre_tasks:
    - name: Enter the cluster in the fleet overview
      evenkeel.pve.fleet_member:
      when: "'evenkeel_clusters' in group_names"
  roles:
    - evenkeel.pve.rebalance
