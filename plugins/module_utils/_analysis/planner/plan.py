"""The fewest live migrations that even out the spreads, and then reach a target imbalance."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from math import inf

from ..._model.cluster import Cluster
from ..._policy.desired import declared_auto_rebalance
from ..._policy.document import Policy
from ..._policy.selectors import select
from ..._policy.spread import SpreadState, spread_states, with_homes
from ..placement.migration_network import MigrationNetwork
from .failover_check import FailoverCheck
from .failover_moves import plan_repair
from .load_moves import LoadPlanner
from .moves import Plan, migrations
from .obstacles import obstacles
from .position import PlanOptions, Position
from .spread_moves import SpreadPlanner

_REFUSALS_SHOWN = 3


def plan_moves(cluster: Cluster, policy: Policy, limits: PlanOptions) -> Plan:
    evening = start_planning(cluster, policy, limits)
    start = evening.position
    if limits.repairs:
        return plan_repair(start.holding(_astray(start.cluster, evening.states.values())))
    evening.even_out()
    left = inf if limits.max_moves is None else limits.max_moves - migrations(evening.moves)
    position = evening.position.holding(_astray(evening.position.cluster, evening.states.values()))
    levelling = LoadPlanner(position, evening.failover_check, left)
    moves, end = levelling.plan()
    in_the_way = list(evening.waits)
    if not end.on_target:
        in_the_way += list(dict.fromkeys(levelling.refusals))[:_REFUSALS_SHOWN]
        in_the_way += obstacles(end, left - migrations(moves), levelling.price())
    return Plan(start, end, [*evening.moves, *moves], in_the_way, list(evening.states.values()))


def start_planning(cluster: Cluster, policy: Policy, limits: PlanOptions) -> SpreadPlanner:
    """The position before the first move, with every member of a spread in its rule."""
    states, limits = spread_states(cluster, policy), replace(limits, failover=policy.failover)
    held = {
        sid: "is pinned by the policy"
        for sid, allowed in declared_auto_rebalance(cluster, policy).items()
        if not allowed
    }
    if limits.protected:
        held.update(dict.fromkeys(select(cluster, limits.protected), "is protected"))
    for state in states:
        why = (
            f"cannot be held by spread {state.spread.name} yet (`apply` enrols it, or says why not)"
        )
        held.update(dict.fromkeys(state.left_out, why))
    if fault := MigrationNetwork(cluster).why_nothing_migrates(policy.accept):
        held.update(dict.fromkeys(cluster.guests, f"cannot migrate, as {fault}"))
    position = Position.of(with_homes(cluster, states), limits).holding(held)
    by_name = {state.spread.name: state for state in states}
    return SpreadPlanner(position, by_name, FailoverCheck(position, policy.failover))


def _astray(cluster: Cluster, states: Iterable[SpreadState]) -> dict[str, str]:
    """Their rule would let them go only to another zone, which could undo an even spread."""
    return {
        sid: f"keeps spread {state.spread.name} even where it is"
        for state in states
        for sid, home in state.homes.items()
        if state.settles_in(cluster, sid) != home
    }
