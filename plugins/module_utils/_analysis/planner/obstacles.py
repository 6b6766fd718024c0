"""What keeps a plan from its target."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..._model.load import load_of, usage_of
from ..._model.phrases import count, listing
from .position import Position

_NODES_SHOWN = 3
_CAUSES_SHOWN = 5
_TARGETS_TRIED = 6


def obstacles(position: Position, moves_left: float, price: float) -> Iterator[str]:
    """Why the busiest nodes stay as busy as they are. A migration must gain `price` points."""
    if moves_left < 1:
        yield f"The plan ends at the cap of {count(position.limits.max_moves or 0, 'migration')}."
    mean = sum(position.loads.values()) / len(position.loads)
    for node in sorted(position.loads, key=position.loads.__getitem__, reverse=True)[:_NODES_SHOWN]:
        if position.loads[node] > mean:
            yield from _on(position, node, moves_left, price)


def _on(position: Position, node: str, moves_left: float, price: float) -> Iterator[str]:
    guests = [one for one in position.cluster.guests.values() if one.node == node and one.running]
    guests.sort(key=lambda guest: -load_of(usage_of(guest) or (0, 0), position.capacity(node)))
    causes: dict[str, list[str]] = defaultdict(list)
    stays: dict[frozenset[str], str] = {}  # the same for a whole keep-together group
    for guest in guests:
        group = position.rules.group(guest.sid)
        why = position.why_held(guest.sid) or stays.get(group)
        if why is None:
            why = stays[group] = _why_stays(position, guest.sid, moves_left, price)
        causes[why].append(guest.label)
    busy = f"{node} stays at {100 * position.loads[node]:.0f} % load"
    if not causes:
        yield f"{busy}, and no guest runs there."
    for why, labels in list(causes.items())[:_CAUSES_SHOWN]:
        yield f"{busy}: {'each of ' if labels[1:] else ''}{listing(labels, 4)} {why}."


def _why_stays(position: Position, sid: str, moves_left: float, price: float) -> str:
    group = position.guest_group(sid)
    lighter = (
        node for node in position.loads if position.loads[node] < position.loads[group.source]
    )
    emptiest = sorted(lighter, key=position.loads.__getitem__)[:_TARGETS_TRIED]
    gains = {node: position.imbalance - position.imbalance_after(group, node) for node in emptiest}
    if not any(gain > 0 for gain in gains.values()):
        return "would only take the imbalance elsewhere"
    worthwhile = [node for node, gain in gains.items() if gain > price * len(group.sids)]
    if not worthwhile:
        return "would gain too little for a migration"
    refusals = [position.why_not(group, node) for node in worthwhile]
    if all(refusals):
        return f"cannot go to {worthwhile[0]}, as {refusals[0]}"
    if len(group.sids) > moves_left:
        return f"would pass the cap of {count(position.limits.max_moves or 0, 'migration')}"
    if position.limits.protect_failover:
        return "has no move that the search found safe for failover"
    return "is beyond the work that one search may do"
