---
- name: Roll back the load balancer
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  # No fleet_member task: it reads the policy, and a broken one must not hold up an emergency stop.
  roles:
    - evenkeel.pve.rollback
