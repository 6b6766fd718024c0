---
# Hosts of evenkeel_clusters are a cluster each. The hosts of any other play share one.
__rolling_maintenance_once: "{{ 'evenkeel_clusters' not in group_names }}"
__rolling_maintenance_member: >-
  {{ __rolling_maintenance_hosts.members | selectattr('node', '==', rolling_maintenance_node) | first }}
