"""Which guests can move, where to, and at what cost."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..._model.cluster import Cluster, Guest
from ..._model.rules import effective_rules
from .facilities import Facilities
from .guest_config import Limit, limits_of

Kind = Literal["movable", "restricted", "immobile", "unknown"]


@dataclass(frozen=True, slots=True)
class Mobility:
    kind: Kind
    limits: tuple[Limit, ...] = ()
    startable_on: frozenset[str] | None = None  # where HA can recover it; None: anywhere
    movable_to: frozenset[str] | None = None  # where a move can take it, its own node included
    restarts: bool = False
    copies_disks: bool = False

    @property
    def reasons(self) -> tuple[str, ...]:
        return tuple(limit.text for limit in self.limits)

    @property
    def copied_bytes(self) -> int:
        return sum(limit.copied_bytes or 0 for limit in self.limits)

    @property
    def only_locked(self) -> bool:
        """Immobile for now, as during a backup: no reason for a lasting pin."""
        return {limit.cause for limit in self.limits if limit.blocks} == {"lock"}

    def can_start_on(self, node: str) -> bool:
        return self.startable_on is None or node in self.startable_on

    def can_move_to(self, node: str) -> bool:
        return self.movable_to is None or node in self.movable_to

    def as_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "reasons": list(self.reasons),
            "startable_on": None if self.startable_on is None else sorted(self.startable_on),
            "restarts": self.restarts,
            "copies_disks": self.copies_disks,
        }


def mobility(cluster: Cluster) -> dict[str, Mobility]:
    """By sid, without templates. A stopped guest is judged as it would be once running."""
    facilities = Facilities(cluster)
    return {
        sid: _judge(guest, facilities)
        for sid, guest in cluster.guests.items()
        if not guest.template
    }


def restarted_by_balancer(cluster: Cluster) -> set[str]:
    """The HA guests that a balancer move would stop and start, were they not pinned.

    A started container leads its keep-together group, and the whole group moves its way.
    """
    rules = effective_rules(cluster)
    started = {sid for sid, one in cluster.resources.items() if one.requested == "started"}
    containers = {sid for sid in started if sid.startswith("ct:")}
    return containers.union(*(rules.partners(sid) & started for sid in containers))


def _judge(guest: Guest, facilities: Facilities) -> Mobility:
    limits = tuple(dict.fromkeys(limits_of(guest, facilities)))
    if not limits:
        return _FREE
    here = frozenset([guest.node])
    startable = _common((limit.starts_on for limit in limits), facilities)
    reachable = _common((limit.moves_to for limit in limits), facilities)
    kind: Kind = "restricted"
    if any(limit.blocks for limit in limits):
        kind, reachable = "immobile", here
    elif any(limit.unknown for limit in limits):
        kind = "unknown"
    return Mobility(
        kind,
        limits,
        None if startable is None else startable or here,
        None if reachable is None else reachable | here,
        restarts=guest.is_container,
        copies_disks=any(limit.copied_bytes is not None for limit in limits),
    )


def _common(
    choices: Iterable[frozenset[str] | None], facilities: Facilities
) -> frozenset[str] | None:
    nodes = facilities.everywhere
    for choice in choices:
        if choice is not None:
            nodes &= choice
    return None if nodes == facilities.everywhere else nodes


_FREE = Mobility("movable")
Mobilities = Mapping[str, Mobility]
