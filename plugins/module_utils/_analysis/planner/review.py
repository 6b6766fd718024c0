"""Judges the rest of a plan again, on the cluster as it is now."""

from __future__ import annotations

from collections.abc import Sequence

from ..._model.cluster import Cluster
from ..._model.errors import RefusedError
from ..._policy.document import Policy
from .board import Board, Limits, Mover
from .evening import Evening
from .moves import Move, Plan
from .plan import opening

_GAIN_KEPT = 0.5  # of what a plan promised, below which it is no longer the plan that was meant


class StalePlan(RefusedError):
    """The message says why, as a clause."""


def review(cluster: Cluster, policy: Policy, limits: Limits, moves: Sequence[Move]) -> Plan:
    """The same moves with fresh figures, without those that the target no longer needs."""
    game = opening(cluster, policy, limits)
    start = game.board
    promised = gained = 0.0
    for move in moves:
        if move.spread is None and game.board.on_target:
            break
        if why := _why_gone(game.board, move) or _take(game, move):
            raise StalePlan(f"the move of {move} no longer stands, as {why}")
        if move.spread is None:
            promised, gained = promised + move.gain, gained + game.moves[-1].gain
        # Each later move has its own review, so it need not be paid for now.
        game.safety.on &= game.safety.checks_left > 0
    if not game.board.on_target and gained < _GAIN_KEPT * promised:
        raise StalePlan(
            f"the load has changed, and the moves would gain {gained:.1f} points of imbalance"
            f" instead of {promised:.1f}"
        )
    return Plan(start, game.board, game.moves, spreads=list(game.states.values()))


def _why_gone(board: Board, move: Move) -> str | None:
    sid = move.sids[0]
    if why := board.why_held(sid):
        return f"it {why}"
    if board.group(sid) != move.sids:
        return "the guests kept together with it have changed"
    node = board.cluster.guests[sid].node
    return None if node == move.source else f"it is on {node} now"


def _take(game: Evening, move: Move) -> str | None:
    mover = game.board.mover(move.sids[0])
    if move.spread is None:
        return _take_for_load(game, move, mover)
    if move.spread not in game.states:
        return f"the policy has no spread {move.spread}"
    return game.take(move.spread, mover, move.target)


def _take_for_load(game: Evening, move: Move, mover: Mover) -> str | None:
    before = game.board
    if why := before.why_not(mover, move.target):
        return why
    game.board = before.after(mover, move.target)
    game.moves.append(Move.of(before, game.board, mover, move.target, move.reason))
    if move.gain > 0 > game.moves[-1].gain:
        return "it would now raise the imbalance"
    return game.safety.why_unsafe(game.board)
