---
# Hosts of evenkeel_clusters are a cluster each. The hosts of any other play share one.
__rolling_maintenance_once: "{{ 'evenkeel_clusters' not in group_names }}"
__rolling_maintenance_member: >-
  {{ __rolling_maintenance_hosts.members | selectattr('node', '==', rolling_maintenance_node) | first }}
# Our other roles set these, since an extra variable would outrank what they gave the public names.
__rolling_maintenance_tasks: "{{ rolling_maintenance_tasks }}"
__rolling_maintenance_nodes: "{{ rolling_maintenance_nodes }}"
__rolling_maintenance_remaining_guests: "{{ rolling_maintenance_remaining_guests }}"
__rolling_maintenance_reboot: "{{ rolling_maintenance_reboot }}"
__rolling_maintenance_timeout: "{{ rolling_maintenance_timeout }}"
__rolling_maintenance_playbook: rolling_maintenance
__rolling_maintenance_packages: {}
# What every step needs to know of an approved plan.
__rolling_maintenance_binding:
  playbook: "{{ __rolling_maintenance_playbook }}"
  tasks: "{{ __rolling_maintenance_hosts.tasks }}"
  approval:
    plan_file: "{{ evenkeel_plan_file | default(none) }}"
    require_plan: "{{ evenkeel_require_plan | default(none) }}"
    plan: "{{ evenkeel_plan | default(none) }}"
    plan_max_age: "{{ evenkeel_plan_max_age | default(none) }}"
