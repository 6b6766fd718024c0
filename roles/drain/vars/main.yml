---
# Hosts of evenkeel_clusters are a cluster each. The hosts of any other play share one.
__drain_once: "{{ 'evenkeel_clusters' not in group_names }}"
__drain_options:
  remaining_guests: "{{ drain_remaining_guests }}"
  make_room: "{{ drain_make_room }}"
  noout: "{{ drain_noout }}"
  parallel: "{{ drain_parallel }}"
  timeout: "{{ drain_timeout }}"
__drain_members: "{{ __rolling_maintenance_hosts.members | selectattr('node', '==', __drain_node) | list }}"
