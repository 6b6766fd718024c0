"""Whether a node has the memory for the guests that Proxmox would send it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..._model.cluster import Cluster, Guest
from ..._model.load import occupies_node
from ..._model.phrases import gibibytes
from ..._policy.document import FailoverSettings

RESERVE_SHARE = 0.05
LARGEST_RESERVE = 2 * 2**30

_BASES = {
    "expected": "what each survivor uses now, plus the configured memory of each VM and the"
    " present use of each container that restarts there",
    "configured": "the configured memory of every running guest",
    "used": "what each survivor and each guest that restarts there uses now",
}


@dataclass(frozen=True, slots=True)
class MemoryUse:
    """A node's memory in bytes, once guests have arrived."""

    total: int
    reserve: int
    needed: int
    unfitting: Sequence[str]  # the arrivals that find no room, in the order in which they come

    @property
    def short(self) -> int:
        return max(0, self.needed + self.reserve - self.total)

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "short": self.short}


def memory_basis(settings: FailoverSettings) -> str:
    reserve = f"{100 * RESERVE_SHARE:g} % of each node, at most {gibibytes(LARGEST_RESERVE)}"
    if settings.host_reserve is not None:
        reserve = gibibytes(settings.host_reserve)
    return f"Memory basis: {_BASES[settings.memory_basis]}. Host reserve: {reserve}."


class MemoryBudget:
    def __init__(self, cluster: Cluster, settings: FailoverSettings) -> None:
        self._cluster = cluster
        self._settings = settings
        configured = settings.memory_basis == "configured"
        self._taken = {name: 0 if configured else node.mem for name, node in cluster.nodes.items()}
        for guest in cluster.guests.values():
            # A node's measurement lacks the guests that HA has yet to start.
            if (configured or not guest.running) and occupies_node(cluster, guest):
                taken, size = self._taken[guest.node], guest.maxmem
                self._taken[guest.node] = None if taken is None or size is None else taken + size

    def after(
        self, moves: Mapping[str, str], restarted: Collection[str]
    ) -> tuple[dict[str, MemoryUse], list[str]]:
        """The use of each node that gains a guest, and who lacks the figures to tell."""
        arriving: dict[str, dict[str, int]] = defaultdict(dict)
        freed: dict[str, int] = defaultdict(int)
        unmeasured = []
        for sid, target in moves.items():
            guest = self._cluster.guests[sid]
            size = self._size(guest, sid in restarted)
            if size is None:
                unmeasured.append(sid)
            elif target != guest.node:
                arriving[target][sid] = size
                freed[guest.node] += size
        uses = {}
        for name, sizes in sorted(arriving.items()):
            taken, total = self._taken[name], self._cluster.nodes[name].maxmem
            if taken is None or not total:
                unmeasured.append(name)
            else:
                uses[name] = self._fill(total, max(0, taken - freed[name]), sizes)
        return uses, unmeasured

    def _size(self, guest: Guest, restarts: bool) -> int | None:
        basis = self._settings.memory_basis
        # A VM that boots may touch all its memory at once; a container's is only a limit.
        in_full = basis == "expected" and restarts and not guest.is_container
        if in_full or basis == "configured" or not guest.running or guest.mem is None:
            return guest.maxmem
        return guest.mem

    def _fill(self, total: int, taken: int, sizes: Mapping[str, int]) -> MemoryUse:
        reserve = self._settings.host_reserve
        if reserve is None:
            reserve = min(LARGEST_RESERVE, round(RESERVE_SHARE * total))
        room, unfitting = total - reserve - taken, []
        for sid, size in sizes.items():
            if size > room:
                unfitting.append(sid)
            else:
                room -= size
        return MemoryUse(total, reserve, taken + sum(sizes.values()), unfitting)
