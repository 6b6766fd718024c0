"""A cluster at one moment. None always means unknown: never zero, never a pass."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .config import Crs, Resource, Rule
from .history import History
from .notes import Notes
from .phrases import listing

Row = Mapping[str, Any]  # a row in the API's own spelling
Version = tuple[int, ...]
NodeStatus = Literal["online", "offline", "maintenance"]

ROUND_SECONDS = 10
MANAGER_STALE_SECONDS = 30
BALANCER_RELEASE: Version = (9, 2)

# The states of a service, by what the HA manager is doing with it.
MOVING = frozenset({"migrate", "relocate"})
CHANGING_NODE = MOVING | {"request_start_balance"}
RECOVERING = frozenset({"fence", "recovery"})
BUSY = CHANGING_NODE | {"fence", "request_start", "request_stop"}


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    status: NodeStatus = "online"
    maxcpu: float | None = None
    maxmem: int | None = None
    cpu: float | None = None  # a fraction of maxcpu
    mem: int | None = None
    version: Version | None = None
    uptime: int | None = None
    ip: str | None = None
    clock_skew: float | None = None  # seconds from the reference node's clock, at the least
    cpuinfo: Row | None = None
    network: Sequence[Row] | None = None
    network_pending: bool | None = None  # `network` holds changes that are not applied yet
    hosts: Mapping[str, Sequence[str]] | None = None  # addresses of links and storage, by name
    bridges: Sequence[str] | None = None  # bridges and vnets that a guest can use there
    corosync: Row | None = None
    history: History | None = None
    arcsize: int | None = None  # bytes of `mem` that are the ZFS cache
    ksm: int | None = None  # bytes saved by merging the guests' equal pages
    inactive_storage: Sequence[str] | None = None
    storage_free: Mapping[str, int] | None = None  # bytes, by storage
    snippets: Mapping[str, Sequence[str]] | None = None  # by storage, as far as the token may see
    mdev: Mapping[str, Mapping[str, int]] | None = None  # free instances, by mapping and type

    @property
    def online(self) -> bool:
        return self.status == "online"

    @property
    def offline(self) -> bool:
        """A node in maintenance is neither: it answers, but takes no guests."""
        return self.status == "offline"

    @property
    def zfs_cache(self) -> float | None:
        """In bytes. A snapshot with history has its size there, in the last sample."""
        if self.arcsize is not None or not self.history:
            return self.arcsize
        return min(self.history.values(), key=lambda series: series.step).latest("arcsize")


@dataclass(frozen=True, slots=True)
class Guest:
    sid: str
    vmid: int
    type: Literal["qemu", "lxc"]
    node: str
    status: str  # stopped, unknown, or QEMU's run state: running, paused, io-error and so on
    maxcpu: float | None = None
    maxmem: int | None = None
    cpu: float | None = None  # a fraction of maxcpu
    mem: int | None = None
    name: str | None = None
    tags: tuple[str, ...] = ()
    pool: str | None = None
    template: bool = False
    lock: str | None = None
    config: Row | None = None
    history: History | None = None
    memhost: int | None = None
    snapshots: Mapping[str, Row] | None = None  # by name: the volumes of its configuration

    @property
    def memory_taken(self) -> int | None:
        """On its node. With a balloon driver `mem` is only the guest's own view."""
        return None if self.mem is None else max(self.mem, self.memhost or 0)

    @property
    def has_process(self) -> bool:
        """It holds memory on its node, and cannot migrate offline."""
        return self.status not in ("stopped", "unknown")

    @property
    def running(self) -> bool:
        """As HA counts it: a paused VM runs, and a stopped one under backup does not."""
        return self.has_process and (self.status, self.lock) != ("prelaunch", "backup")

    @property
    def stopped(self) -> bool:
        """Known not to run. A guest whose state is unknown is neither running nor stopped."""
        return self.status != "unknown" and not self.running

    @property
    def is_container(self) -> bool:
        return self.type == "lxc"

    @property
    def label(self) -> str:
        return f"{self.sid} ({self.name})" if self.name else self.sid


@dataclass(frozen=True, slots=True)
class Service:
    """A resource as the HA manager sees it."""

    state: str
    node: str
    target: str | None = None
    running: bool = False
    maintenance_node: str | None = None


@dataclass(frozen=True, slots=True)
class Agent:
    """A node's local resource manager."""

    mode: str | None = None
    state: str | None = None
    timestamp: int | None = None


@dataclass(frozen=True)
class Manager:
    """The HA manager's status. It has no master and no nodes until it has run once."""

    master: str | None = None
    timestamp: int | None = None
    armed_state: str | None = None  # armed, standby, disarming or disarmed
    resource_mode: str | None = None  # freeze or ignore, unless armed
    node_status: Mapping[str, str] = field(default_factory=dict)
    services: Mapping[str, Service] = field(default_factory=dict)
    agents: Mapping[str, Agent] = field(default_factory=dict)

    @property
    def disarmed(self) -> bool:
        return self.armed_state in ("disarming", "disarmed")

    @property
    def idle(self) -> bool:
        """Without resources it goes to sleep, and `node_status` stays as it was then."""
        return self.armed_state == "standby" and not self.services


@dataclass(frozen=True)
class Cluster:
    """A wanted state is a Cluster too: `replace(cluster, crs=..., resources=...)`."""

    nodes: Mapping[str, Node]  # by name
    guests: Mapping[str, Guest]  # by sid, templates included
    crs: Crs = field(default_factory=Crs)
    resources: Mapping[str, Resource] = field(default_factory=dict)  # by sid
    rules: Mapping[str, Rule] = field(default_factory=dict)  # by name
    notes: Notes = field(default_factory=Notes)
    name: str | None = None
    identity: str | None = None  # the fingerprint of its CA: two clusters may share a name
    time: int | None = None  # the cluster's clock, read before the manager's status
    utc_offset: int | None = None  # seconds
    timezone: str | None = None
    quorate: bool | None = None
    manager: Manager | None = None
    options: Row | None = None
    qdevice: Row | None = None  # empty without one
    totem: Row | None = None  # corosync's link mode and priorities
    ceph_networks: Row | None = None  # empty without Ceph
    storage: Sequence[Row] | None = None
    mappings: Mapping[str, Sequence[Row]] | None = None  # by kind: pci, usb, dir
    replication: Sequence[Row] | None = None  # the jobs, with their state where that was read
    cpu_models: Sequence[Row] | None = None  # the custom ones
    backup_jobs: Sequence[Row] | None = None
    running_tasks: Sequence[Row] | None = None
    unread: Mapping[str, str] = field(default_factory=dict)  # what could not be read: why
    absent_nodes: Sequence[str] | None = None  # of a `what_if`: a policy may name them all the same
    has_lock_rules: bool = False  # our lock, or a stop's mark; neither is among the rules

    @property
    def reachable_nodes(self) -> list[str]:
        return [name for name, node in self.nodes.items() if not node.offline]

    @property
    def disarmed(self) -> bool:
        return self.manager is not None and self.manager.disarmed

    @property
    def services(self) -> Mapping[str, Service]:
        return self.manager.services if self.manager else {}

    @property
    def agents(self) -> Mapping[str, Agent]:
        return self.manager.agents if self.manager else {}

    def label(self, sid: str) -> str:
        return self.guests[sid].label if sid in self.guests else sid

    def labels(self, sids: Iterable[str], most: int = 8) -> str:
        """A list that is cut short names the largest guests."""
        ordered = sorted(sids)
        if len(ordered) > most:
            ordered.sort(key=lambda sid: -(getattr(self.guests.get(sid), "maxmem", 0) or 0))
        return listing(map(self.label, ordered), most)

    def under_ha(self, sid: str) -> bool:
        return sid in self.resources and self.resources[sid].managed

    def ha_guests(self) -> set[str]:
        """The resources that HA manages and whose guest exists."""
        return {sid for sid, one in self.resources.items() if one.managed and sid in self.guests}
