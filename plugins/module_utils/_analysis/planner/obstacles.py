"""What keeps a plan from its target."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..._model.load import load_of, usage_of
from ..._model.phrases import count, listing
from .board import Board

_NODES_SHOWN = 3
_CAUSES_SHOWN = 5
_TARGETS_TRIED = 6


def obstacles(board: Board, moves_left: float, price: float) -> Iterator[str]:
    """Why the busiest nodes stay as busy as they are. A migration must gain `price` points."""
    if moves_left < 1:
        yield f"The plan ends at the cap of {count(board.limits.max_moves or 0, 'migration')}."
    mean = sum(board.loads.values()) / len(board.loads)
    for node in sorted(board.loads, key=board.loads.__getitem__, reverse=True)[:_NODES_SHOWN]:
        if board.loads[node] > mean:
            yield from _on(board, node, moves_left, price)


def _on(board: Board, node: str, moves_left: float, price: float) -> Iterator[str]:
    guests = [one for one in board.cluster.guests.values() if one.node == node and one.running]
    guests.sort(key=lambda guest: -load_of(usage_of(guest) or (0, 0), board.capacity(node)))
    causes: dict[str, list[str]] = defaultdict(list)
    for guest in guests:
        why = board.why_held(guest.sid) or _why_stays(board, guest.sid, moves_left, price)
        causes[why].append(guest.label)
    busy = f"{node} stays at {100 * board.loads[node]:.0f} % load"
    if not causes:
        yield f"{busy}, and no guest runs there."
    for why, labels in list(causes.items())[:_CAUSES_SHOWN]:
        yield f"{busy}: {'each of ' if labels[1:] else ''}{listing(labels, 4)} {why}."


def _why_stays(board: Board, sid: str, moves_left: float, price: float) -> str:
    mover = board.mover(sid)
    lighter = (node for node in board.loads if board.loads[node] < board.loads[mover.source])
    emptiest = sorted(lighter, key=board.loads.__getitem__)[:_TARGETS_TRIED]
    gains = {node: board.imbalance - board.imbalance_after(mover, node) for node in emptiest}
    if not any(gain > 0 for gain in gains.values()):
        return "would only take the imbalance elsewhere"
    worthwhile = [node for node, gain in gains.items() if gain > price * len(mover.sids)]
    if not worthwhile:
        return "would gain too little for a migration"
    refusals = [board.why_not(mover, node) for node in worthwhile]
    if all(refusals):
        return f"cannot go to {worthwhile[0]}, as {refusals[0]}"
    if len(mover.sids) > moves_left:
        return f"would pass the cap of {count(board.limits.max_moves or 0, 'migration')}"
    if board.limits.protect_failover:
        return "has no move that the search found safe for failover"
    return "is beyond the work that one search may do"
