"""Whether a node has the memory for the guests that arrive. All memory is counted here."""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..._model.cluster import Cluster, Guest, Node
from ..._model.load import occupies_node
from ..._model.phrases import gibibytes
from ..._policy.document import FailoverSettings

RESERVE_SHARE = 0.05
LARGEST_RESERVE = 2 * 2**30
_SMALLEST_CACHE = 1 / 32  # of a node's memory: by default ZFS gives back no more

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
    cache: int = 0  # ZFS cache that can shrink, and so is not part of `needed`

    @property
    def short(self) -> int:
        return max(0, self.needed + self.reserve - self.total)

    @property
    def cache_given_up(self) -> int:
        return min(self.cache, max(0, self.needed + self.cache + self.reserve - self.total))

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "short": self.short}


def memory_basis(settings: FailoverSettings) -> str:
    reserve = f"{100 * RESERVE_SHARE:g} % of each node, at most {gibibytes(LARGEST_RESERVE)}"
    if settings.host_reserve is not None:
        reserve = gibibytes(settings.host_reserve)
    return f"Memory basis: {_BASES[settings.memory_basis]}. Host reserve: {reserve}."


class MemoryBudget:
    def __init__(
        self, cluster: Cluster, settings: FailoverSettings, max_memory: float | None = None
    ) -> None:
        self._cluster, self._settings, self._max_memory = cluster, settings, max_memory
        configured = settings.memory_basis == "configured"
        nodes = cluster.nodes
        caches = {} if configured else {name: _zfs_cache(node) for name, node in nodes.items()}
        merging = not configured and any(node.ksm for node in nodes.values())
        self._taken = {name: 0 if configured else node.mem for name, node in nodes.items()}
        by_guests: Counter[str] = Counter()
        if merging or any(caches.values()):
            for guest in cluster.guests.values():
                by_guests[guest.node] += guest.memory_taken or 0
        # What a guest shares with others stays behind when it leaves.
        self._unshared = {
            name: max(0.0, 1 - (nodes[name].ksm or 0) / total)
            for name, total in by_guests.items()
            if merging and total
        }
        self._cache: Counter[str] = Counter()
        for name, cache in caches.items():
            if cache and (used := nodes[name].mem) is not None:
                unexplained = used - by_guests[name] * self._unshared.get(name, 1)
                self._cache[name] = max(0, round(min(cache, unexplained)))
                self._add(name, -self._cache[name])
        for guest in cluster.guests.values():
            # A node's measurement lacks the guests that HA has yet to start.
            if (configured or not guest.running) and occupies_node(cluster, guest):
                self._add(guest.node, guest.maxmem)

    def size(self, guest: Guest, boots: bool = False) -> int | None:
        """What it takes on the node where it arrives."""
        basis = self._settings.memory_basis
        # A VM that boots may touch all its memory at once; a container's is only a limit.
        in_full = basis == "expected" and boots and not guest.is_container
        if in_full or basis == "configured" or not guest.running or guest.mem is None:
            return guest.maxmem
        return guest.memory_taken

    def room(self, node: str) -> int | None:
        """The bytes that arrivals may take. Below zero on a node that is too full already."""
        use = self._fill(node, {})
        return None if use is None else use.total - use.reserve - use.needed

    def with_guests(
        self, node: str, ahead: Sequence[Guest], guests: Sequence[Guest], *, boots: bool = False
    ) -> MemoryUse | None:
        """Once `ahead` have been moved there and `guests` have arrived. None without figures."""
        sizes = {guest.sid: self.size(guest) for guest in ahead if guest.node != node}
        sizes |= {guest.sid: self.size(guest, boots) for guest in guests}
        known = {sid: size for sid, size in sizes.items() if size is not None}
        return self._fill(node, known) if all(guest.sid in known for guest in guests) else None

    def shortage(self, node: str, use: MemoryUse) -> str:
        if self._max_memory is not None:
            return f"it would fill {node} beyond {self._max_memory:g} % of its memory"
        return f"{node} would be {gibibytes(use.short)} short of memory"

    def once_moved(self, cluster: Cluster, moves: Mapping[str, str]) -> MemoryBudget:
        """The budget of `cluster`, which differs from this one's by these moves alone."""
        later = copy.copy(self)
        later._cluster, later._taken = cluster, dict(self._taken)
        for sid, target in moves.items():
            guest = self._cluster.guests[sid]
            size = self.size(guest)
            later._add(guest.node, size and -self._freed(guest, size))
            later._add(target, size)
        return later

    def after(
        self, moves: Mapping[str, str], restarted: Collection[str]
    ) -> tuple[dict[str, MemoryUse], list[str]]:
        """The use of each node that gains a guest, and who lacks the figures to tell."""
        arriving: dict[str, dict[str, int]] = defaultdict(dict)
        freed: dict[str, int] = defaultdict(int)
        unmeasured = []
        for sid, target in moves.items():
            guest = self._cluster.guests[sid]
            size = self.size(guest, sid in restarted)
            if size is None:
                unmeasured.append(sid)
            elif target != guest.node:
                arriving[target][sid] = size
                freed[guest.node] += self._freed(guest, size)
        uses = {}
        for name, sizes in sorted(arriving.items()):
            if use := self._fill(name, sizes, freed[name]):
                uses[name] = use
            else:
                unmeasured.append(name)
        return uses, unmeasured

    def _add(self, node: str, size: int | None) -> None:
        taken = self._taken[node]
        self._taken[node] = None if taken is None or size is None else max(0, taken + size)

    def _freed(self, guest: Guest, size: int) -> int:
        return round(size * self._unshared.get(guest.node, 1))

    def _fill(self, node: str, sizes: Mapping[str, int], freed: int = 0) -> MemoryUse | None:
        taken, total = self._taken[node], self._cluster.nodes[node].maxmem
        if taken is None or not total:
            return None
        taken, reserve = max(0, taken - freed), self._reserve(total)
        room, unfitting = total - reserve - taken, []
        for sid, size in sizes.items():
            if size > room:
                unfitting.append(sid)
            else:
                room -= size
        return MemoryUse(total, reserve, taken + sum(sizes.values()), unfitting, self._cache[node])

    def _reserve(self, total: int) -> int:
        if self._max_memory is not None:
            return total - int(total * self._max_memory / 100)
        if self._settings.host_reserve is not None:
            return self._settings.host_reserve
        return min(LARGEST_RESERVE, round(RESERVE_SHARE * total))


def _zfs_cache(node: Node) -> float:
    """The part that can shrink."""
    return max(0, (node.zfs_cache or 0) - _SMALLEST_CACHE * (node.maxmem or 0))
