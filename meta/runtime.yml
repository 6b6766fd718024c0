---
requires_ansible: ">=2.18.0"

action_groups:
  api:
    - balancer_guard
    - cluster_audit
    - cluster_capacity
    - cluster_info
    - cluster_metrics
    - crs
    - crs_observe
    - drain_step
    - drill_step
    - guest_explain
    - ha_migrate
    - ha_policy
    - ha_resource
    - ha_rule
    - ha_stack
    - ha_wait
    - lab_compare
    - maintenance_node
    - maintenance_recover
    - maintenance_upgrade
    - maintenance_window
    - place
    - policy_apply
    - policy_export
    - rebalance
    - rollout_rollback
    - rollout_step

plugin_routing:
  modules:
    balancer_guard:
      action_plugin: evenkeel.pve.api_with_output
    cluster_audit:
      action_plugin: evenkeel.pve.api_with_output
    cluster_capacity:
      action_plugin: evenkeel.pve.api_with_output
    cluster_info:
      action_plugin: evenkeel.pve.api
    cluster_metrics:
      action_plugin: evenkeel.pve.api_with_textfile
    crs:
      action_plugin: evenkeel.pve.api
    crs_observe:
      action_plugin: evenkeel.pve.api
    drain_step:
      action_plugin: evenkeel.pve.api_with_output
    drill_step:
      action_plugin: evenkeel.pve.api_with_output
    guest_explain:
      action_plugin: evenkeel.pve.api_with_output
    ha_migrate:
      action_plugin: evenkeel.pve.api_with_output
    ha_policy:
      action_plugin: evenkeel.pve.api
    ha_resource:
      action_plugin: evenkeel.pve.api
    ha_rule:
      action_plugin: evenkeel.pve.api
    ha_stack:
      action_plugin: evenkeel.pve.api
    ha_wait:
      action_plugin: evenkeel.pve.api
    lab_compare:
      action_plugin: evenkeel.pve.lab_compare
    maintenance_node:
      action_plugin: evenkeel.pve.api_with_output
    maintenance_recover:
      action_plugin: evenkeel.pve.api_with_output
    maintenance_upgrade:
      action_plugin: evenkeel.pve.api_with_output
    maintenance_window:
      action_plugin: evenkeel.pve.api
    place:
      action_plugin: evenkeel.pve.api
    policy_apply:
      action_plugin: evenkeel.pve.api_with_output
    policy_export:
      action_plugin: evenkeel.pve.api_with_output
    rebalance:
      action_plugin: evenkeel.pve.api_with_output
    rollout_rollback:
      action_plugin: evenkeel.pve.api_with_output
    rollout_step:
      action_plugin: evenkeel.pve.api_with_output
