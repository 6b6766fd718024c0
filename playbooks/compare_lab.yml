---
- name: Compare the cluster's replies with what the lab assumes
  hosts: "{{ 'evenkeel_clusters' if 'evenkeel_clusters' in groups else 'localhost' }}"
  serial: "{{ evenkeel_serial | default(0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}) }}"
  tasks:
    - name: Ask both the same questions
      evenkeel.pve.lab_compare:
      delegate_to: localhost
      connection: local
