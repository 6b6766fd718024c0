"""What each node offers a guest: storage, bridges, mapped devices and its processor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from ..._model.cluster import Cluster, Node, Row
from ..._model.config import is_true
from ..._model.snapshot import split_list

BRIDGE_TYPES = ("bridge", "OVSBridge", "vnet")
NETWORK_STORAGE = ("cephfs", "cifs", "esxi", "iscsi", "iscsidirect", "nfs", "pbs", "rbd", "zfs")


@dataclass(frozen=True, slots=True)
class Storage:
    shared: bool
    nodes: frozenset[str]


@dataclass(frozen=True, slots=True)
class Device:
    """A resource mapping."""

    nodes: frozenset[str]
    migrates_live: bool


def properties(value: object, first_key: str = "") -> dict[str, str]:
    """Read a property string such as "local:vm-1-disk-0,size=8G", whose main key is implied."""
    if isinstance(value, Mapping):
        return {key: str(item) for key, item in value.items()}
    found = {}
    for item in str(value or "").split(","):
        key, equals, text = item.strip().partition("=")
        if key:
            found[key if equals else first_key] = text if equals else key
    return found


class Facilities:
    """A node that is down cannot be asked, so it is taken to be like the others."""

    def __init__(self, cluster: Cluster) -> None:
        self.nodes = cluster.nodes
        self.everywhere = frozenset(cluster.nodes)
        self.storage = {row.get("storage"): self._storage(row) for row in cluster.storage or ()}
        self.devices = {
            (kind, row.get("id")): self._device(row)
            for kind, rows in (cluster.mappings or {}).items()
            for row in rows
        }
        self.replicas: dict[str, set[str]] = defaultdict(set)  # by vmid, as text
        for job in cluster.replication or ():
            if not is_true(job.get("disable")) and not job.get("remove_job"):
                vmid = str(job.get("guest") or job.get("id")).partition("-")[0]
                self.replicas[vmid] |= self.everywhere & {job.get("target"), job.get("source")}
        self._bridges = {name: _bridges(node) for name, node in cluster.nodes.items()}
        self._cpus = {name: _cpu(node) for name, node in cluster.nodes.items()}
        self._with_bridge: dict[str, frozenset[str] | None] = {}
        self.like_cpus = {name: self._matching(self._cpus, name) for name in cluster.nodes}

    def with_bridge(self, bridge: str) -> frozenset[str] | None:
        if bridge not in self._with_bridge:
            self._with_bridge[bridge] = self._offering(self._bridges, bridge)
        return self._with_bridge[bridge]

    def with_cpu_flag(self, flag: str) -> frozenset[str] | None:
        return self._offering({name: cpu and cpu[1] for name, cpu in self._cpus.items()}, flag)

    def _offering(
        self, offers: Mapping[str, frozenset[str] | None], item: str
    ) -> frozenset[str] | None:
        """None when it cannot be told, which includes an item that no node shows."""
        having = frozenset(name for name, offer in offers.items() if offer and item in offer)
        return self._with_unasked(having, offers) if having else None

    def _matching(self, values: Mapping[str, object], own: str) -> frozenset[str] | None:
        if values[own] is None:
            return None
        same = frozenset(name for name, value in values.items() if value == values[own])
        return self._with_unasked(same, values)

    def _with_unasked(
        self, having: frozenset[str], answers: Mapping[str, object]
    ) -> frozenset[str] | None:
        silent = [name for name, answer in answers.items() if answer is None]
        if any(not self.nodes[name].offline for name in silent):
            return None
        return having.union(silent)

    def _storage(self, row: Row) -> Storage:
        nodes = self.everywhere.intersection(split_list(row.get("nodes")) or self.everywhere)
        return Storage(
            is_true(row.get("shared")) or row.get("type") in NETWORK_STORAGE,
            frozenset() if is_true(row.get("disable")) else nodes,
        )

    def _device(self, row: Row) -> Device:
        entries = row.get("map") or []
        entries = [entries] if isinstance(entries, str) else entries
        nodes = self.everywhere.intersection(properties(entry).get("node") for entry in entries)
        return Device(nodes, is_true(row.get("live-migration-capable")))


def _bridges(node: Node) -> frozenset[str] | None:
    if node.bridges is not None:
        return frozenset(node.bridges)
    if node.network is None:
        return None
    return frozenset(
        str(row.get("iface")) for row in node.network if row.get("type") in BRIDGE_TYPES
    )


def _cpu(node: Node) -> tuple[str, frozenset[str]] | None:
    info = node.cpuinfo or {}
    if not info.get("model") and not info.get("flags"):
        return None
    return str(info.get("model")), frozenset(split_list(info.get("flags")))
