---
# Hosts of evenkeel_clusters are a cluster each. The hosts of any other play share one.
__upgrade_once: "{{ 'evenkeel_clusters' not in group_names }}"
__upgrade_work: "{{ ansible_parent_role_paths | first }}/tasks/packages.yml"
__upgrade_poll_seconds: 5
