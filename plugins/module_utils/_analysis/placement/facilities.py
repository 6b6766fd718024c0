"""What each node offers a guest: storage, snippets, replicas and bridges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..._model.cluster import Cluster, Guest, Node, Row
from ..._model.config import is_true
from ..._model.snapshot_fields import as_whole, split_list

BRIDGE_TYPES = ("bridge", "OVSBridge", "vnet")
NETWORK_STORAGE = ("cephfs", "cifs", "esxi", "iscsi", "iscsidirect", "nfs", "pbs", "rbd", "zfs")


@dataclass(frozen=True, slots=True)
class Storage:
    type: str
    shared: bool
    nodes: frozenset[str]
    inactive_on: frozenset[str]
    path: str  # where a node mounts it


@dataclass(frozen=True, slots=True)
class Replica:
    last_sync: int | None = None  # 0: never
    failures: int = 0
    next_sync: int | None = None
    schedule: str = "*/15"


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
        self.storage = {
            str(row.get("storage")): self._storage(row) for row in cluster.storage or ()
        }
        self.snapshots_refused = "guest snapshots" in cluster.unread
        self.cpu_models = {
            f"custom-{str(row.get('cputype')).removeprefix('custom-')}": row
            for row in cluster.cpu_models or ()
        }
        self._jobs: dict[str, list[Row]] = defaultdict(list)  # by vmid, as text
        for job in cluster.replication or ():
            self._jobs[str(job.get("guest") or job.get("id")).partition("-")[0]].append(job)
        self._bridges = {name: bridges_of(node) for name, node in cluster.nodes.items()}
        self._with_bridge: dict[str, frozenset[str] | None] = {}

    def replicas_of(self, guest: Guest) -> dict[str, Replica]:
        """By node."""
        replicas: dict[str, Replica] = {}
        for job in self._jobs.get(str(guest.vmid), ()):
            if is_true(job.get("disable")) or job.get("remove_job"):
                continue
            if job.get("source") in self.everywhere:
                replicas.setdefault(str(job["source"]), Replica())
            if (target := _target(job, guest)) in self.everywhere:
                replicas[target] = Replica(
                    as_whole(job.get("last_sync")),
                    as_whole(job.get("fail_count")) or 0,
                    as_whole(job.get("next_sync")),
                    str(job.get("schedule") or "*/15"),
                )
        return {node: replicas[node] for node in sorted(replicas) if node != guest.node}

    def job_targets_of(self, guest: Guest) -> frozenset[str] | None:
        """Of disabled jobs too. None without a job."""
        if not (jobs := self._jobs.get(str(guest.vmid))):
            return None
        return self.everywhere & {_target(job, guest) for job in jobs if not job.get("remove_job")}

    def shared_storage_at(self, path: str) -> str | None:
        """The shared storage that holds this path, unless a local one is mounted inside it."""
        holding = [
            (len(one.path), name)
            for name, one in self.storage.items()
            if f"{path}/".startswith(f"{one.path}/")
        ]
        name = max(holding)[1] if holding else None
        return name if name and self.storage[name].shared else None

    def with_bridge(self, bridge: str) -> frozenset[str] | None:
        """None when it cannot be told, which includes a bridge that no node shows."""
        if bridge not in self._with_bridge:
            having = self._offering(self._bridges, bridge)
            shown = any(bridge in (offer or ()) for offer in self._bridges.values())
            self._with_bridge[bridge] = having if shown else None
        return self._with_bridge[bridge]

    def with_snippet(self, file: str) -> frozenset[str] | None:
        """None when it cannot be told. A token without Datastore.Allocate is shown no snippet."""
        name = file.partition(":")[0]
        storage = self.storage[name]
        listed = {node: (self.nodes[node].snippets or {}).get(name) for node in storage.nodes}
        if not any(listed.values()):
            return None
        having = self._offering({n: listed[n] for n in listed.keys() - storage.inactive_on}, file)
        return None if having is None else having | storage.inactive_on

    def _offering(
        self, offers: Mapping[str, Collection[str] | None], item: str
    ) -> frozenset[str] | None:
        silent = [name for name, offer in offers.items() if offer is None]
        if any(not self.nodes[name].offline for name in silent):
            return None
        return frozenset(name for name, offer in offers.items() if offer is None or item in offer)

    def _storage(self, row: Row) -> Storage:
        nodes = self.everywhere.intersection(split_list(row.get("nodes")) or self.everywhere)
        nodes = frozenset() if is_true(row.get("disable")) else nodes
        name = row.get("storage")
        return Storage(
            str(row.get("type")),
            is_true(row.get("shared")) or row.get("type") in NETWORK_STORAGE,
            nodes,
            frozenset(node for node in nodes if name in (self.nodes[node].inactive_storage or ())),
            str(row.get("path") or f"/mnt/pve/{name}").rstrip("/"),
        )


def _target(job: Row, guest: Guest) -> str:
    """A job whose target has the guest now turns round, and sends to its source."""
    return str(job.get("source") if job.get("target") == guest.node else job.get("target"))


def bridges_of(node: Node) -> frozenset[str] | None:
    if node.bridges is not None:
        return frozenset(node.bridges)
    if node.network is None:
        return None
    return frozenset(
        str(row.get("iface")) for row in node.network if row.get("type") in BRIDGE_TYPES
    )
