"""Which guests a change moves, restarts, shuts down or starts."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from ..._model.cluster import Cluster, Guest
from ..._model.rules import effective_rules
from ..._policy.plan import expected_moves
from ..capacity.drain import Drain, residents
from ..rollout.drill_plan import MAINTENANCE, NODE_LOSS
from .plan import Action, Impact, KnownGuest, action_of_move

# Whoever approved the greater interruption has no quarrel with the lesser.
_COVERED_BY: dict[Action, set[Action]] = {
    "move": {"move", "restart", "shutdown"},
    "restart": {"restart", "shutdown"},
    "shutdown": {"shutdown"},
    "start": {"start"},
}


def of_policy(have: Cluster, want: Cluster) -> list[Impact]:
    moves = [
        Impact(move.sid, action_of_move(have.guests[move.sid]), "policy", move.source, move.target)
        for move in expected_moves(have, want)
    ]
    return [*moves, *_power_changes(have, want)]


def with_stand_ins(impacts: list[Impact], want: Cluster) -> list[Impact]:
    """Where three or more guests are brought together, the load decides which of them stays."""
    rules = effective_rules(want)
    moved = {one.sid for one in impacts if one.target}
    groups = (rules.group(sid) for sid in moved)
    spread = (group for group in groups if len({want.guests[sid].node for sid in group}) > 2)
    others = sorted({sid for group in spread for sid in group} - moved)
    return [*impacts, *(Impact(sid, action_of_move(want.guests[sid]), "policy") for sid in others)]


def of_drains(cluster: Cluster, drains: Iterable[Drain]) -> Iterator[Impact]:
    for drain in drains:
        for sid, target in drain.targets.items():
            yield Impact(sid, action_of_move(cluster.guests[sid]), "drain", drain.node, target)
        yield from (
            Impact(one.sid, "shutdown", "drain", drain.node) for one in drain.by("shutdown")
        )
        yield from (Impact(sid, "start", "drain", drain.node) for sid in drain.starts)


def of_drills(
    cluster: Cluster, live: Collection[str], node: str, may_arrive: Collection[str] = ()
) -> Iterator[Impact]:
    there = set(residents(cluster, node))
    for sid in sorted(there.union(may_arrive) & cluster.guests.keys()):
        source, managed = node if sid in there else None, cluster.under_ha(sid)
        if NODE_LOSS in live:
            yield Impact(sid, "restart" if managed else "shutdown", "drills", source)
        elif MAINTENANCE in live and managed:
            yield Impact(sid, action_of_move(cluster.guests[sid]), "drills")


def unnamed(approved: Iterable[Impact], coming: Iterable[Impact]) -> list[Impact]:
    named = {(one.sid, one.cause, one.action) for one in approved}
    return [
        one
        for one in coming
        if not any((one.sid, one.cause, action) in named for action in _COVERED_BY[one.action])
    ]


def known_guest(guest: Guest) -> KnownGuest:
    """Proxmox gives each new VM a UUID. A container has only its name."""
    return KnownGuest(guest.name, (guest.config or {}).get("smbios1"))


def is_same_guest(then: KnownGuest, now: KnownGuest) -> bool:
    return then.uuid == now.uuid if then.uuid and now.uuid else then.name == now.name


def _power_changes(have: Cluster, want: Cluster) -> Iterator[Impact]:
    for sid in sorted(want.ha_guests()):
        guest, state = have.guests[sid], want.resources[sid].requested
        if have.under_ha(sid) and have.resources[sid].requested == state:
            continue
        if state == "started" and guest.stopped:
            yield Impact(sid, "start", "policy", guest.node)
        elif state != "started" and not guest.stopped:
            yield Impact(sid, "shutdown", "policy", guest.node)
