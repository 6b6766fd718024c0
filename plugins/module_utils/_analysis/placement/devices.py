"""Mapped devices: which nodes have them, and for how many guests."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ..._model.cluster import Cluster, Guest, Row
from ..._model.config import is_true
from .facilities import properties
from .needs import DeviceNeed, device_needs

Holdings = Counter[tuple[str, DeviceNeed]]  # by node and device


@dataclass(frozen=True, slots=True)
class DeviceMapping:
    entries: Counter[str]  # by node
    migrates_live: bool


class Devices:
    def __init__(self, cluster: Cluster) -> None:
        self._nodes = cluster.nodes
        self.mappings = {
            (kind, row.get("id")): self._mapping(kind, row)
            for kind, rows in (cluster.mappings or {}).items()
            for row in rows
        }
        guests = cluster.guests.values() if self.mappings else ()
        self._held = holdings(guest for guest in guests if guest.running)
        self._wanted: Counter[DeviceNeed] = Counter()
        for (_node, need), number in self._held.items():
            self._wanted[need] += number

    def capacity(self, need: DeviceNeed, node: str) -> int | None:
        """How many guests it serves there. None if unknown, or if the node lacks the mapping."""
        mapping = self.mappings.get((need.kind, need.mapping))
        if mapping is None or not mapping.entries[node]:
            return None
        if need.mdev is None:
            return mapping.entries[node]
        free = (self._nodes[node].mdev or {}).get(need.mapping)
        return None if free is None else free.get(need.mdev, 0) + self._held[node, need]

    def too_few_on(self, need: DeviceNeed) -> list[str]:
        """The nodes that could not serve all the running guests that use it."""
        sizes = {node: self.capacity(need, node) for node in sorted(self._nodes)}
        return [n for n, size in sizes.items() if size is not None and size < self._wanted[need]]

    def _mapping(self, kind: str, row: Row) -> DeviceMapping:
        entries = row.get("map") or []
        entries = [entries] if isinstance(entries, str) else entries
        nodes = Counter(str(properties(entry).get("node")) for entry in entries)
        # Proxmox refuses to start a VM whose USB mapping has several entries for the node.
        usable = {n: k for n, k in nodes.items() if n in self._nodes and (kind != "usb" or k == 1)}
        return DeviceMapping(Counter(usable), is_true(row.get("live-migration-capable")))


def holdings(guests: Iterable[Guest]) -> Holdings:
    return Counter((guest.node, need) for guest in guests for need in device_needs(guest))
