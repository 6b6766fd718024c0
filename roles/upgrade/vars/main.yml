---
# Hosts of evenkeel_clusters are a cluster each. The hosts of any other play share one.
__upgrade_once: "{{ 'evenkeel_clusters' not in group_names }}"
__upgrade_work: "{{ ansible_parent_role_paths | first }}/tasks/packages.yml"
__upgrade_poll_seconds: 5
__upgrade_playbook: upgrade
__upgrade_approval:
  plan_file: "{{ evenkeel_plan_file | default(none) }}"
  require_plan: "{{ evenkeel_require_plan | default(none) }}"
  plan: "{{ evenkeel_plan | default(none) }}"
  plan_max_age: "{{ evenkeel_plan_max_age | default(none) }}"
