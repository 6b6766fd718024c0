---
# The tasks run on maintenance_window_hosts. localhost is there to arm HA if those all drop out.
- name: Run tasks while HA is disarmed
  hosts: "localhost,{{ maintenance_window_hosts | default('evenkeel_nodes', true) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}) }}"
  roles:
    - evenkeel.pve.maintenance_window
