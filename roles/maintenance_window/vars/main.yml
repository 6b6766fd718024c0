---
# Hosts of evenkeel_clusters are a cluster each. The hosts of any other play share one.
__maintenance_window_once: "{{ 'evenkeel_clusters' not in group_names }}"
# A window among the user's own tasks shares this role's facts, and must leave the closing to ours.
__maintenance_window_is_outermost: "{{ ansible_role_name not in ansible_parent_role_names | default([]) }}"
# The hosts of drained nodes that are powered off.
__maintenance_window_off: >-
  {{ __maintenance_window_hosts.members | selectattr('node', 'in', __maintenance_window_opening.powered_off) | map(attribute='host') | list }}
