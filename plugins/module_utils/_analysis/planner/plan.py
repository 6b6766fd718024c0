"""The fewest live migrations that even out the spreads, and then reach a target imbalance."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf

from ..._model.cluster import Cluster
from ..._policy.desired import declared_auto_rebalance
from ..._policy.document import Policy
from ..._policy.selectors import select
from ..._policy.spread import SpreadState, spread_states, with_homes
from .board import Board, Limits
from .evening import Evening
from .levelling import Levelling
from .moves import Plan, migrations
from .obstacles import obstacles
from .safety import Safety

_REFUSALS_SHOWN = 3


def plan_moves(cluster: Cluster, policy: Policy, limits: Limits) -> Plan:
    evening = opening(cluster, policy, limits)
    start = evening.board
    evening.even_out()
    left = inf if limits.max_moves is None else limits.max_moves - migrations(evening.moves)
    board = evening.board.holding(_astray(evening.board.cluster, evening.states.values()))
    levelling = Levelling(board, evening.safety, left)
    moves, end = levelling.plan()
    in_the_way = list(evening.waits)
    if not end.on_target:
        in_the_way += list(dict.fromkeys(levelling.refusals))[:_REFUSALS_SHOWN]
        in_the_way += obstacles(end, left - migrations(moves), levelling.price())
    return Plan(start, end, [*evening.moves, *moves], in_the_way, list(evening.states.values()))


def opening(cluster: Cluster, policy: Policy, limits: Limits) -> Evening:
    """The position before the first move, with every member of a spread in its rule."""
    states = spread_states(cluster, policy)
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
    board = Board.of(with_homes(cluster, states), limits).holding(held)
    by_name = {state.spread.name: state for state in states}
    return Evening(board, by_name, Safety(board, policy.failover))


def _astray(cluster: Cluster, states: Iterable[SpreadState]) -> dict[str, str]:
    """Their rule would let them go only to another zone, which could undo an even spread."""
    return {
        sid: f"keeps spread {state.spread.name} even where it is"
        for state in states
        for sid, home in state.homes.items()
        if state.settles_in(cluster, sid) != home
    }
