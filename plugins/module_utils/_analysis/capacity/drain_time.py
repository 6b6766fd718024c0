"""How long it takes to empty a node. The API shows no link speed, so this is an estimate."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ..._model.cluster import Cluster, Guest
from ..placement.facilities import properties
from ..placement.mobility import Mobilities

LINK_RATE = 1_000_000_000  # bytes a second: what a 10 Gbit/s link carries in practice
SECONDS_PER_VM = 5
SECONDS_PER_CONTAINER = 20


@dataclass(frozen=True, slots=True)
class Evacuation:
    seconds: int | None  # None when a guest's size is unknown
    copied_bytes: int
    guests: int
    immobile: list[str]  # left out: they have to be shut down


def evacuation(cluster: Cluster, residents: Iterable[Guest], mobilities: Mobilities) -> Evacuation:
    copied = pauses = moved = 0
    immobile, known = [], True
    for guest in residents:
        ability = mobilities[guest.sid]
        if ability.kind == "immobile" and not ability.only_locked:
            immobile.append(guest.sid)
            continue
        memory = 0 if guest.is_container else guest.memory_taken or guest.maxmem
        known = known and memory is not None
        copied += (memory or 0) + (ability.copied_bytes if ability.copies_disks else 0)
        pauses += SECONDS_PER_CONTAINER if guest.is_container else SECONDS_PER_VM
        moved += 1
    seconds = round(pauses + copied / _rate(cluster)) if known else None
    return Evacuation(seconds, copied, moved, sorted(immobile))


def evacuation_basis(cluster: Cluster) -> str:
    rate = _rate(cluster)
    source = "an assumed 10 Gbit/s link" if rate == LINK_RATE else "the datacenter's bwlimit"
    return (
        f"Evacuation: used memory and local disks at {rate / 1e6:.0f} MB/s ({source}), plus"
        f" {SECONDS_PER_VM} s for each VM and {SECONDS_PER_CONTAINER} s for each container."
    )


def _rate(cluster: Cluster) -> float:
    limits = properties((cluster.options or {}).get("bwlimit"))
    try:
        limit = 1024 * float(limits.get("migration") or limits.get("default") or 0)
    except ValueError:
        return LINK_RATE
    return limit if 0 < limit < LINK_RATE else LINK_RATE
