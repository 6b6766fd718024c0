---
# Hosts of evenkeel_clusters are a cluster each. The hosts of any other play share one.
__maintenance_window_once: "{{ 'evenkeel_clusters' not in group_names }}"
