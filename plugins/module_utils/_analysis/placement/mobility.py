"""Which guests can move, where to, and at what cost."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

from ..._model.cluster import Cluster, Guest
from ..._model.rules import effective_rules
from .guest_config import limits_of
from .limit import Limit, Offers
from .reason import LASTING

Kind = Literal["movable", "restricted", "immobile", "unknown"]


@dataclass(frozen=True, slots=True)
class Mobility:
    """A guest's limits, with a summary of those that last. `Fit` judges a move by them."""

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
        return {limit.code for limit in self.limits if limit.blocks} == {"lock"}

    def as_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "reasons": list(self.reasons),
            "startable_on": None if self.startable_on is None else sorted(self.startable_on),
            "restarts": self.restarts,
            "copies_disks": self.copies_disks,
        }


class Mobilities(dict[str, Mobility]):
    """By sid, without templates. A stopped guest is judged as it would be once running."""

    offers: Offers


def mobility(cluster: Cluster) -> Mobilities:
    offers = Offers(cluster)
    guests = (guest for guest in cluster.guests.values() if not guest.template)
    judged = Mobilities((guest.sid, mobility_of(guest, offers)) for guest in guests)
    judged.offers = offers
    return judged


def restarted_by_balancer(cluster: Cluster) -> set[str]:
    """The HA guests that a balancer move would stop and start, were they not pinned.

    A started container leads its keep-together group, and the whole group moves its way.
    """
    rules = effective_rules(cluster)
    started = {sid for sid, one in cluster.resources.items() if one.requested == "started"}
    containers = {sid for sid in started if sid.startswith("ct:")}
    return rules.with_partners(containers) & started


def mobility_of(guest: Guest, offers: Offers, created_on: str | None = None) -> Mobility:
    if created_on is not None:
        guest = replace(guest, node=created_on, config=guest.config or {})
    limits = tuple(dict.fromkeys(limits_of(guest, offers, exists=created_on is None)))
    if not limits:
        return _FREE
    return _summary(limits, guest.node, guest.is_container, offers.facilities.everywhere)


@lru_cache(maxsize=1024)  # like guests have like limits
def _summary(
    limits: tuple[Limit, ...], node: str, restarts: bool, everywhere: frozenset[str]
) -> Mobility:
    here = frozenset([node])
    lasting = [limit for limit in limits if limit.code in LASTING]
    startable = _common((limit.starts_on for limit in lasting), everywhere)
    reachable = _common((limit.moves_to for limit in lasting), everywhere)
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
        restarts=restarts,
        copies_disks=any(limit.copied_bytes is not None for limit in limits),
    )


def _common(
    choices: Iterable[frozenset[str] | None], everywhere: frozenset[str]
) -> frozenset[str] | None:
    nodes = everywhere
    for choice in choices:
        if choice is not None:
            nodes &= choice
    return None if nodes == everywhere else nodes


_FREE = Mobility("movable")
