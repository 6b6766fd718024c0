"""The plan_moves filter."""

from __future__ import annotations

DOCUMENTATION = r"""
name: plan_moves
short_description: The fewest live migrations that reach a target imbalance, or repair failover
version_added: 0.1.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Plans from a snapshot alone, and always gives the same plan for the same input.
  - No move breaks a rule, overfills a node, restarts a guest, takes a pinned or immobile one, or
    goes where failback would undo it. Where room must be made first, the plan makes it.
  - The spreads of O(policy) are evened out first.
  - A snapshot without C(gather=details) does not show which guests are immobile.
positional: policy
extends_documentation_fragment:
  - evenkeel.pve.planner
options:
  _input:
    description: A snapshot, as M(evenkeel.pve.cluster_info) returns it.
    type: dict
    required: true
  policy:
    description: A policy to treat as if it were applied.
    type: dict
  max_moves:
    description: The most guests to move. Without it there is no cap.
    type: int
"""

EXAMPLES = r"""
- name: Read the cluster
  evenkeel.pve.cluster_info:
    gather: [details]
  register: info

- name: Show the moves that bring the imbalance to 5 %
  ansible.builtin.debug:
    msg: "{{ (info.snapshot | evenkeel.pve.plan_moves(target=5)).moves }}"
"""

RETURN = r"""
_value:
  description: The plan. Imbalances and loads are in percent.
  type: dict
  contains:
    moves:
      description:
        - The moves, in the order in which they must be made.
        - Each has C(sid), the guests kept together C(with) it, C(source), C(target), C(reason),
          the C(spread) that it evens out or null, its C(gain), and the C(imbalance) and the
          C(loads) by node after it.
      type: list
      elements: dict
    migrations:
      description: The number of guests that the plan moves.
      type: int
    imbalance:
      description: The imbalance before the first move.
      type: float
    final_imbalance:
      description: The imbalance after the last move.
      type: float
    target:
      description: The imbalance that was asked for.
      type: float
    reached:
      description:
        - Whether RV(_value.final_imbalance) is within the target, or with the goal V(failover),
          whether the loss of each node is survived.
      type: bool
    obstacles:
      description: What is in the way of the target, or of an even spread.
      type: list
      elements: str
    spreads:
      description:
        - For each spread its C(name), its running guests by zone C(before) and C(after), and
          whether it ends C(even).
      type: list
      elements: dict
    goal:
      description: The goal that was asked for.
      type: str
      version_added: 0.2.0
    over:
      description: With C(week), each imbalance and load is the mean expected over the coming week.
      type: str
      version_added: 0.2.0
    measure:
      description: C(static) on a cluster in static mode, otherwise C(dynamic).
      type: str
    summary:
      description: The plan in one sentence.
      type: str
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._analysis.planner import plan
from ..module_utils._analysis.planner.options import read_limits, with_expected_load
from ..module_utils._policy.parse import parse_policy
from ..plugin_utils._filters import as_filter, wanted_cluster


def plan_moves(
    snapshot: object,
    policy: Any = None,
    *,
    goal: object = None,
    target: object = None,
    over: object = None,
    max_moves: object = None,
    max_memory: object = None,
    min_gain: object = None,
    protect_failover: object = None,
    include_unmanaged: object = None,
    protected: object = None,
) -> dict[str, Any]:
    limits = read_limits(locals())
    cluster = wanted_cluster(snapshot, policy)
    limits = with_expected_load(limits, cluster)
    return plan.plan_moves(cluster, parse_policy(policy), limits).as_dict()


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"plan_moves": as_filter(plan_moves)}
