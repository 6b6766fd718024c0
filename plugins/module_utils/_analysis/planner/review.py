"""Judges the rest of a plan again, on the cluster as it is now."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._model.cluster import Cluster
from ..._model.errors import RefusedError
from ..._policy.document import Policy
from .failover_moves import why_no_repair
from .moves import Plan, PlannedMove
from .plan import start_planning
from .position import GuestGroup, PlanOptions, Position
from .spread_moves import SpreadPlanner

_GAIN_KEPT = 0.5  # of what a plan promised, below which it is no longer the plan that was meant


class StalePlan(RefusedError):
    """The message says why, as a clause."""


def review(
    cluster: Cluster, policy: Policy, limits: PlanOptions, moves: Sequence[PlannedMove]
) -> Plan:
    """The same moves with fresh figures, without those that the target no longer needs."""
    game = start_planning(cluster, policy, limits)
    start, game.failover_check.reviewing = game.position, True
    if limits.repairs:
        return _review_repair(game, moves)
    promised = gained = 0.0
    for move in moves:
        if move.spread is None and game.position.on_target:
            break
        if why := _why_gone(game.position, move) or _take(game, move):
            raise StalePlan(f"the move of {move} is no longer valid, as {why}")
        if move.spread is None:
            promised, gained = promised + move.gain, gained + game.moves[-1].gain
        # Each later move has its own review, so it need not be paid for now.
        game.failover_check.on &= game.failover_check.checks_left > 0
    if not game.position.on_target and gained < _GAIN_KEPT * promised:
        raise StalePlan(
            f"the load has changed, and the moves would gain {gained:.1f} points of imbalance"
            f" instead of {promised:.1f}"
        )
    return Plan(start, game.position, game.moves, spreads=list(game.states.values()))


def _review_repair(game: SpreadPlanner, moves: Sequence[PlannedMove]) -> Plan:
    """Its moves are of use only together, and may well raise the imbalance."""
    start = game.position
    for move in moves:
        if game.position.on_target:
            break
        if why := _why_gone(game.position, move) or _take(game, replace(move, gain=0)):
            raise StalePlan(f"the move of {move} is no longer valid, as {why}")
    if game.moves and (why := why_no_repair(start, game.position)):
        raise StalePlan(f"after its moves {why}")
    return Plan(start, game.position, game.moves)


def _why_gone(position: Position, move: PlannedMove) -> str | None:
    sid = move.sids[0]
    if why := position.why_held(sid):
        return f"it {why}"
    if position.group(sid) != move.sids:
        return "the guests kept together with it have changed"
    node = position.cluster.guests[sid].node
    return None if node == move.source else f"it is on {node} now"


def _take(game: SpreadPlanner, move: PlannedMove) -> str | None:
    group = game.position.guest_group(move.sids[0])
    if move.spread is None:
        return _take_for_load(game, move, group)
    if move.spread not in game.states:
        return f"the policy has no spread {move.spread}"
    return game.take(move.spread, group, move.target)


def _take_for_load(game: SpreadPlanner, move: PlannedMove, group: GuestGroup) -> str | None:
    before = game.position
    if why := before.why_not(group, move.target):
        return why
    game.position = before.after(group, move.target)
    game.moves.append(PlannedMove.of(before, game.position, group, move.target, move.reason))
    if move.gain > 0 > game.moves[-1].gain:
        return "it would now raise the imbalance"
    return game.failover_check.why_unsafe(game.position)
