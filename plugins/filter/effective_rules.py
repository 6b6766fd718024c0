"""The effective_rules filter."""

from __future__ import annotations

DOCUMENTATION = r"""
name: effective_rules
short_description: The HA rules as Proxmox combines them
version_added: 0.1.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Proxmox drops rules that conflict and says so only in its log. It merges keep-together rules
    into groups, and a group inherits the node rules and the keep-apart partners of its members.
  - This filter shows the result. It reads only the snapshot.
positional: policy
options:
  _input:
    description: A snapshot, as M(evenkeel.pve.cluster_info) returns it.
    type: dict
    required: true
  policy:
    description: A policy to treat as if it were applied.
    type: dict
"""

EXAMPLES = r"""
- name: Read the cluster
  evenkeel.pve.cluster_info:
  register: info

- name: Check that Proxmox ignores no rule
  ansible.builtin.assert:
    that: (info.snapshot | evenkeel.pve.effective_rules).rejected == []
"""

RETURN = r"""
_value:
  description: The rules in force. Every list is sorted.
  type: dict
  contains:
    rejected:
      description:
        - Each enabled C(rule) that Proxmox ignores, with its C(causes).
        - V(resource_in_two_node_rules) is a guest with more than one node rule, and
          V(group_in_two_node_rules) a keep-together group with several, through different members.
        - V(together_and_apart) is two guests that are kept both together and apart.
        - V(priorities_with_resource_rule) is a guest that is kept together or apart, and has a node
          rule with unequal priorities.
        - V(too_few_resources) is a keep-together or keep-apart rule with fewer than two guests.
        - V(more_resources_than_nodes) is more guests to keep apart than the cluster has nodes, and
          V(too_few_allowed_nodes) more than their node rules list.
        - V(avoids_all_nodes) is a negative node rule that leaves no node, and
          V(avoid_with_priority) one that gives priorities.
      type: list
      elements: dict
    together:
      description: The groups of resources that are kept on one node.
      type: list
      elements: list
    apart:
      description: The pairs of resources that are kept on different nodes.
      type: list
      elements: list
    nodes:
      description:
        - For each restricted resource, the priority of each node that it may use.
        - A rule that is not strict gives the nodes that it does not list priority -1.
      type: dict
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._model import rules
from ..plugin_utils._filters import as_filter, wanted_cluster


def effective_rules(snapshot: object, policy: object = None) -> dict[str, Any]:
    return rules.effective_rules(wanted_cluster(snapshot, policy)).as_dict()


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"effective_rules": as_filter(effective_rules)}
