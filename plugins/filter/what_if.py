"""The what_if filter."""

from __future__ import annotations

DOCUMENTATION = r"""
name: what_if
short_description: A snapshot with other nodes, other guests or more load
version_added: 0.2.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - The result is a snapshot for any other filter, or for the lab. It lacks the nodes' history.
  - The changes are made in the order O(remove_guests), O(add_nodes), O(grow), O(remove_nodes),
    O(add_guests).
positional: policy
options:
  _input:
    description: A snapshot, as M(evenkeel.pve.cluster_info) returns it with C(gather=details).
    type: dict
    required: true
  policy:
    description:
      - A policy to apply first. It may name the new nodes.
      - It may go on naming the removed ones when you give it to another filter with the result.
    type: dict
  add_nodes:
    description:
      - A number up to 64, names, or a list with the keys C(name), C(memory), C(cores) and C(like).
      - A new node is empty. It has the size, processor, bridges and storage of the node that it is
        C(like), by default the one with the most memory. No device mapping names it.
    type: raw
  remove_nodes:
    description:
      - Nodes to retire. Their guests move as in a drain, and the stopped ones too.
      - The filter fails, and names them, if some guests find no node.
    type: raw
  add_guests:
    description:
      - New guests, as P(evenkeel.pve.place#filter) takes and places them.
      - One for which no node is safe goes where it fits. The filter fails if it fits nowhere.
    type: raw
  remove_guests:
    description: Guests to delete, as selectors of a policy.
    type: raw
  grow:
    description: By how many percent each guest's memory, and its use of memory and CPU, grow.
    type: raw
"""

EXAMPLES = r"""
- name: Read the cluster
  evenkeel.pve.cluster_info:
    gather: [details]
  register: info

- name: Audit it with two more nodes and 20 % growth
  ansible.builtin.debug:
    msg: "{{ (later | evenkeel.pve.audit).findings }}"
  vars:
    later: "{{ info.snapshot | evenkeel.pve.what_if(add_nodes=2, grow=20) }}"
"""

RETURN = r"""
_value:
  description: The changed snapshot.
  type: dict
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._analysis.capacity.what_if import Changes
from ..module_utils._analysis.capacity.what_if import what_if as changed
from ..module_utils._model.snapshot import dump_snapshot, parse_snapshot
from ..module_utils._policy.parse import parse_policy
from ..plugin_utils._filters import as_filter


def what_if(
    snapshot: object,
    policy: Any = None,
    *,
    add_nodes: object = None,
    remove_nodes: object = None,
    add_guests: object = None,
    remove_guests: object = None,
    grow: object = None,
) -> dict[str, Any]:
    cluster = parse_snapshot(snapshot)
    changes = Changes.read(locals(), cluster)
    return dump_snapshot(changed(cluster, parse_policy(policy), changes))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"what_if": as_filter(what_if)}
