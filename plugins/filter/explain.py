# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The explain filter."""

from __future__ import annotations

DOCUMENTATION = r"""
name: explain
short_description: Where one guest may go, and what Proxmox will do with it
version_added: 0.2.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Reads only the snapshot. Take it with C(gather=details), or what the guest needs is unknown.
  - The playbook C(explain) adds the guest's past moves.
positional: guest
options:
  _input:
    description: A snapshot, as M(evenkeel.pve.cluster_info) returns it.
    type: dict
    required: true
  guest:
    description: The guest's id (V(100), V(vm:100)) or name, or any selector that matches only it.
    type: raw
    required: true
  policy:
    description: Answer as if this policy had been applied.
    type: dict
"""

EXAMPLES = r"""
- name: Read the cluster
  evenkeel.pve.cluster_info:
    gather: details
  register: info

- name: Show where guest 100 goes when its node fails
  ansible.builtin.debug:
    msg: "{{ (info.snapshot | evenkeel.pve.explain(guest=100)).failover.text }}"
"""

RETURN = r"""
_value:
  description: The explanation. Each C(text) is for people, and its wording may change.
  type: dict
  contains:
    sid:
      description: The guest.
      type: str
    node:
      description: The guest's node.
      type: str
    nodes:
      description:
        - For each node, the reasons against moving there. Each has C(code), C(sid), C(node),
          C(rule) and C(text).
        - C(sid) may be a guest that is kept together with it.
      type: dict
    unknown:
      description: What could not be checked, in the same form as the reasons in RV(_value.nodes).
      type: list
      elements: dict
    balancer:
      description:
        - Whether the balancer C(would_move) it within its next 20 moves at today's load (null if
          unknown), the C(target), a C(text) and a C(reason).
        - The reason is C(chosen), C(others_first), C(not_ha), C(no_quorum), C(disarmed),
          C(not_started), C(pinned), C(group_split), C(no_target), or one of
          P(evenkeel.pve.forecast#filter).
      type: dict
    failover:
      description:
        - When the node C(source) fails, the C(target) that HA picks, whether the guest C(runs)
          there (null if unknown), a C(text) and a C(reason).
        - The reason is C(recovered), C(overfull), C(unstartable), C(stranded), C(stopped),
          C(error), C(not_ha), C(no_quorum), C(disarmed) or C(unknown).
      type: dict
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._analysis.report import explain as analysis
from ..module_utils._policy.one_guest import one_guest
from ..module_utils._policy.parse import parse_policy
from ..module_utils._policy.values import is_blank
from ..plugin_utils._filters import as_filter, wanted_cluster


def explain(snapshot: object, guest: object = None, policy: Any = None) -> dict[str, Any]:
    cluster = wanted_cluster(snapshot, policy)
    settings = None if is_blank(policy) else parse_policy(policy).failover
    return analysis.explain(cluster, one_guest(cluster, guest), settings).as_dict()


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"explain": as_filter(explain)}
