"""The forecast filter."""

from __future__ import annotations

DOCUMENTATION = r"""
name: forecast
short_description: What Proxmox will do with a cluster, left alone or after an event
version_added: 0.1.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Simulates the HA manager's rounds on a snapshot until nothing moves. It reads nothing else.
  - Rules are always enforced. The balancer runs if it is on in the snapshot, or in O(policy).
  - Events that are named together happen together, once the rules are obeyed.
  - It assumes that HA is armed and quorate, every move succeeds, and guest load is constant.
  - A list may also be one string, such as V(pve1, pve2). An empty string is the same as no value.
positional: policy
options:
  _input:
    description: A snapshot, as M(evenkeel.pve.cluster_info) returns it.
    type: dict
    required: true
  policy:
    description: A policy to treat as if it were applied.
    type: dict
  lose:
    description: Nodes that fail and are fenced together.
    type: list
    elements: str
  maintenance:
    description: Nodes that enter maintenance.
    type: list
    elements: str
  maintenance_cycle:
    description: Nodes that enter maintenance, and leave it once everything has settled.
    type: list
    elements: str
  online:
    description: Nodes that come back.
    type: list
    elements: str
  start:
    description: Stopped HA resources that are started. Each is a selector, as in a policy.
    type: list
    elements: raw
  max_moves:
    description:
      - Stop the balancer after this many migrations.
      - Without it the limit is 1000, or fewer with topsis on a large cluster.
    type: int
"""

EXAMPLES = r"""
- name: Read the cluster
  evenkeel.pve.cluster_info:
    gather: details
  register: info

- name: Show what the balancer would move if it were on
  ansible.builtin.debug:
    msg: "{{ (info.snapshot | evenkeel.pve.forecast(policy=wanted)).migrations }}"
  vars:
    wanted:
      crs: {mode: dynamic, auto_rebalance: true, threshold: 20}

- name: Show where HA would put each guest when pve1 is lost
  ansible.builtin.debug:
    msg: "{{ (info.snapshot | evenkeel.pve.forecast(lose=['pve1'])).moves }}"

- name: Ask the audit whether they would also run there, as HA does not check memory
  ansible.builtin.assert:
    that: (info.snapshot | evenkeel.pve.audit).failover.pve1.survived is true
"""

RETURN = r"""
_value:
  description: The forecast. An imbalance is in percent, 0 in basic mode, and null when unknown.
  type: dict
  contains:
    placement:
      description: The node where each HA resource ends; null for those in RV(_value.recovery).
      type: dict
    recovery:
      description:
        - The resources for which HA finds no node.
        - An empty list does not mean that a loss is survived, because HA checks neither memory
          nor storage. For that, see C(failover) of P(evenkeel.pve.audit#filter).
      type: list
      elements: str
    imbalance:
      description: The imbalance in the snapshot.
      type: float
    final_imbalance:
      description: The imbalance at the end.
      type: float
    migrations:
      description:
        - The balancer's moves, in order.
        - Each has C(sid), C(source), C(target), the C(imbalance) that the balancer expects, the
          partners that move C(with) it, C(how) (migrate, or relocate with a restart) and the
          C(round) of about 10 seconds in which it is decided.
      type: list
      elements: dict
    reason:
      description: Why the balancer stops.
      type: str
      choices:
        disabled: It is off, the mode is basic, or threshold and margin are both 0.
        below_threshold: The imbalance is not above the threshold.
        below_margin: Its pick gains less than the margin.
        no_candidate: Nothing may move.
        blocked: A resource that its pick is kept apart from is on the target, though stopped.
        failed: A resource that it could move is on a node that is not online.
        oscillates: The moves repeat without end. They are listed up to the first repeat.
        max_moves: It has made O(max_moves) migrations, and may make more.
        unknown: The snapshot lacks figures that it needs.
    best:
      description: With C(below_margin) and C(blocked), the move that is refused.
      type: dict
    moves:
      description:
        - Every move by HA in order, whatever its cause.
        - Each has C(sid), C(source), C(target) and C(how) (migrate, relocate or recover).
      type: list
      elements: dict
    unknown:
      description: The nodes and guests that lack figures. With any, the choice of nodes is a guess.
      type: list
      elements: str
    quorate:
      description:
        - Whether the nodes that remain have quorum. Without it HA does none of this.
        - Null when that depends on a QDevice about which the snapshot says nothing.
      type: bool
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..module_utils._analysis.capacity.quorum import keeps_quorum
from ..module_utils._model.cluster import Cluster
from ..module_utils._model.scheduler import forecast as model
from ..module_utils._policy.document import Selection
from ..module_utils._policy.parse_selectors import read_selectors
from ..module_utils._policy.section import Mistakes
from ..module_utils._policy.selectors import select
from ..module_utils._policy.values import is_blank, read_count, read_list, read_node
from ..plugin_utils._filters import as_filter, wanted_cluster


def forecast(
    snapshot: object,
    policy: object = None,
    *,
    lose: object = None,
    maintenance: object = None,
    maintenance_cycle: object = None,
    online: object = None,
    start: object = None,
    max_moves: object = None,
) -> dict[str, Any]:
    cluster = wanted_cluster(snapshot, policy)
    outcome = model.forecast(
        cluster,
        lose=_nodes(lose, "lose", cluster),
        maintenance=_nodes(maintenance, "maintenance", cluster),
        maintenance_cycle=_nodes(maintenance_cycle, "maintenance_cycle", cluster),
        online=_nodes(online, "online", cluster),
        start=_guests(start, "start", cluster),
        max_moves=None if is_blank(max_moves) else read_count(max_moves, "max_moves"),
    )
    quorate = keeps_quorum(replace(cluster, nodes=outcome.nodes), lost=())
    return {**outcome.as_dict(), "quorate": quorate}


def _nodes(value: object, place: str, cluster: Cluster) -> list[str]:
    return [read_node(name, place, cluster) for name in read_list(value, place)]


def _guests(value: object, place: str, cluster: Cluster) -> list[str]:
    mistakes = Mistakes()
    selectors = read_selectors(value, place, mistakes)
    mistakes.raise_any()
    return select(cluster, Selection(selectors, place=place)) if selectors else []


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"forecast": as_filter(forecast)}
