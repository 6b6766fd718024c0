"""The report's section on room: now, and beside it after a change."""

from __future__ import annotations

from typing import Any

from ..._model.phrases import count, listing
from ..capacity.headroom import Headroom
from ..capacity.what_if import Changes


def capacity_section(now: Headroom, after: Headroom | None, changes: Changes) -> dict[str, Any]:
    sides = [_side("Now", now)]
    if after:
        sides.append(_side(f"With {described(changes)}", after))
    return {"title": "Capacity", "summary": now.summary, "guest": now.size, "sides": sides}


def described(changes: Changes) -> str:
    parts = {
        f"{listing((node.name for node, _like in changes.add_nodes), 4)} added": changes.add_nodes,
        f"{listing(changes.remove_nodes, 4)} retired": changes.remove_nodes,
        f"{count(len(changes.add_guests), 'guest')} added": changes.add_guests,
        f"{count(len(changes.remove_guests), 'guest')} removed": changes.remove_guests,
        f"{changes.grow:g} % growth": changes.grow,
    }
    return ", ".join(text for text, given in parts.items() if given)


def _side(title: str, room: Headroom) -> dict[str, Any]:
    losses = room.admission.losses.values()
    return {
        "title": title,
        **room.as_dict(),
        "survived": sum(loss.survived is True for loss in losses),
        "losses": len(losses),
        "nodes": [_node(room, name) for name in room.admission.start.sketch.online],
    }


def _node(room: Headroom, name: str) -> dict[str, Any]:
    """In bytes. `taken` includes the host's reserve; `recovered` is of the loss that sends most."""
    admission = room.admission
    total, free = admission.cluster.nodes[name].maxmem or 0, admission.start.sketch.room[name]
    spare = {
        lost: use.total - use.reserve - use.needed
        for lost, loss in admission.losses.items()
        if (use := loss.memory.get(name))
    }
    worst = min(spare, key=spare.__getitem__, default=None)
    left = free if worst is None else min(free, spare[worst])
    return {
        "node": name,
        "total": total,
        "taken": total - free,
        "recovered": free - left,
        "worst_loss": worst,
        "spare": left,
        "new_guests": room.placements.count(name),
    }
