"""The place filter."""

from __future__ import annotations

DOCUMENTATION = r"""
name: place
short_description: The node for each new guest, with the reason
version_added: 0.2.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - A node is safe for a guest if it fits there, no rule is broken, and every node loss that was
    survived before still is, by Proxmox's own recovery.
  - Among the safe nodes, rules and spreads decide first, and then the lowest imbalance.
  - Where a loss leaves a guest down already, its other guests keep their room if that can be.
  - A batch is placed as a whole, and is safe once all its placed guests run.
positional: guests, policy
extends_documentation_fragment:
  - evenkeel.pve.new_guests
options:
  _input:
    description: A snapshot, as M(evenkeel.pve.cluster_info) returns it with C(gather=details).
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Read the cluster
  evenkeel.pve.cluster_info:
    gather: [details]
  register: info

- name: Show where a new database would go
  ansible.builtin.debug:
    msg: "{{ info.snapshot | evenkeel.pve.place(guests=[{'name': 'db-3', 'memory': '32G'}]) }}"
"""

RETURN = r"""
_value:
  description: The advice.
  type: dict
  contains:
    placements:
      description: The C(name), C(vmid), C(node) and C(reason) of each guest, in the order given.
      type: list
      elements: dict
    unplaced:
      description: The C(name) of each guest for which no node is safe, and C(reasons) by node.
      type: list
      elements: dict
    warnings:
      description: What the advice does not cover, such as a loss that is not survived even now.
      type: list
      elements: str
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._analysis.capacity import advice
from ..module_utils._analysis.capacity.new_guest import read_new_guests
from ..module_utils._model.snapshot import parse_snapshot
from ..module_utils._policy.parse import parse_policy
from ..plugin_utils._filters import as_filter


def place(snapshot: object, guests: object, policy: Any = None) -> dict[str, Any]:
    cluster = parse_snapshot(snapshot)
    new = read_new_guests(guests, "guests", cluster)
    return advice.place(cluster, parse_policy(policy), new).as_dict()


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"place": as_filter(place)}
