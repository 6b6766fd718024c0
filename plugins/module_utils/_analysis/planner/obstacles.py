"""What keeps a plan from its target."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..._model.load import load_of, usage_of
from ..._model.phrases import count, listing
from .board import Board

_NODES_SHOWN = 3
_CAUSES_SHOWN = 4


def obstacles(board: Board, moves_left: float) -> list[str]:
    """Why the busiest nodes stay as busy as they are."""
    mean = sum(board.loads.values()) / len(board.loads)
    ranked = sorted(board.loads, key=board.loads.__getitem__, reverse=True)
    busy = [node for node in ranked[:_NODES_SHOWN] if board.loads[node] > mean]
    lines = (line for node in busy for line in _on(board, node, moves_left))
    return list(dict.fromkeys(lines))


def _on(board: Board, node: str, moves_left: float) -> Iterator[str]:
    cluster = board.cluster
    guests = [guest for guest in cluster.guests.values() if guest.node == node and guest.running]
    guests.sort(key=lambda guest: -load_of(usage_of(guest) or (0, 0), board.capacity(node)))
    causes: dict[str, list[str]] = defaultdict(list)
    for guest in guests:
        causes[board.why_held(guest.sid) or _why_stays(board, guest.sid, moves_left)].append(
            guest.label
        )
    busy = f"{node} stays at {100 * board.loads[node]:.0f} % load"
    if not causes:
        yield f"{busy}, and no guest runs there."
    for why, labels in list(causes.items())[:_CAUSES_SHOWN]:
        yield f"{busy}: {'each of ' if labels[1:] else ''}{listing(labels, 4)} {why}."


def _why_stays(board: Board, sid: str, moves_left: float) -> str:
    mover = board.mover(sid)
    lighter = (node for node in board.loads if board.loads[node] < board.loads[mover.source])
    emptiest = sorted(lighter, key=board.loads.__getitem__)[: 2 * _NODES_SHOWN]
    helpful = [node for node in emptiest if board.imbalance_after(mover, node) < board.imbalance]
    if not helpful:
        return "would only take the imbalance elsewhere"
    refusals = [board.why_not(mover, node) for node in helpful]
    if all(refusals):
        return f"cannot go to {helpful[0]}, as {refusals[0]}"
    if len(mover.sids) > moves_left:
        return f"would pass the cap of {count(board.limits.max_moves or 0, 'migration')}"
    return "would gain too little for a migration" + (
        ", or put failover at risk" if board.limits.protect_failover else ""
    )
