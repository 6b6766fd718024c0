---
- name: Roll back the load balancer
  hosts: "{{ 'evenkeel_clusters' if 'evenkeel_clusters' in groups else 'localhost' }}"
  serial: "{{ evenkeel_serial | default(0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}) }}"
  # No fleet_member task: it reads the policy, and a broken one must not hold up an emergency stop.
  roles:
    - evenkeel.pve.rollback
