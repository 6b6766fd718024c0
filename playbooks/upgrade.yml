---
- name: Upgrade the nodes, one at a time
  hosts: "{{ 'evenkeel_clusters' if 'evenkeel_clusters' in groups else 'localhost' }}"
  serial: "{{ evenkeel_serial | default(0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}) }}"
  roles:
    - evenkeel.pve.upgrade
