"""The capacity filter."""

from __future__ import annotations

DOCUMENTATION = r"""
name: capacity
short_description: How many more guests fit, with every node loss still survived
version_added: 0.2.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Adds guests of one size, each with the next id, for as long as the loss of each node is
    survived by Proxmox's own recovery. It counts up to 10,000.
  - On a cluster that is unsafe already, the count is 0. A loss that leaves a guest down or ends
    the quorum is allowed if the policy accepts that finding. A lack of memory never is.
positional: guest, policy
options:
  _input:
    description: A snapshot, as M(evenkeel.pve.cluster_info) returns it with C(gather=details).
    type: dict
    required: true
  guest:
    description:
      - A new guest, as P(evenkeel.pve.place#filter) takes it, or only its memory. By
        default, the median of the running guests.
      - Each copy has its C(name), followed by a hyphen and its id.
    type: raw
  policy:
    description:
      - A policy. Its rules and spreads apply to the new guests, and its C(failover) section says
        how memory is counted.
    type: dict
"""

EXAMPLES = r"""
- name: Read the cluster
  evenkeel.pve.cluster_info:
    gather: [details]
  register: info

- name: Show how many more guests of 16 GiB fit
  ansible.builtin.debug:
    msg: "{{ (info.snapshot | evenkeel.pve.capacity(guest={'memory': '16G'})).summary }}"
"""

RETURN = r"""
_value:
  description: The room.
  type: dict
  contains:
    count:
      description: How many fit.
      type: int
    placements:
      description: The node of each new guest. The cluster is safe after every one.
      type: list
      elements: str
    limit:
      description:
        - What stops the next one. That is V(memory), V(rule), V(threads), V(storage), V(hardware)
          for a device, network or CPU type, or V(node) if none is online.
        - V(unsafe) on a cluster that is unsafe already, and V(search) if counting stopped first.
      type: str
    reasons:
      description: By node, why the next one cannot go there, or why the cluster is unsafe.
      type: dict
    lower_bound:
      description: Whether the search was cut short, so that more may fit.
      type: bool
    at_once:
      description:
        - How many are safe once they all run. It is above RV(_value.count) only where counting
          stopped first, and then the states on the way to it were not replayed.
      type: int
    guest:
      description: The C(memory) in MiB, the C(cores) and the C(cpu) share that were counted with.
      type: dict
    summary:
      description: The answer in words.
      type: str
    warnings:
      description: What the answer does not cover.
      type: list
      elements: str
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._analysis.capacity.headroom import headroom
from ..module_utils._analysis.capacity.new_guest import read_sample_guest
from ..module_utils._model.snapshot import parse_snapshot
from ..module_utils._policy.parse import parse_policy
from ..plugin_utils._filters import as_filter


def capacity(snapshot: object, guest: object = None, policy: Any = None) -> dict[str, Any]:
    cluster = parse_snapshot(snapshot)
    sample = read_sample_guest(guest, "guest", cluster)
    return headroom(cluster, parse_policy(policy), sample).as_dict()


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"capacity": as_filter(capacity)}
