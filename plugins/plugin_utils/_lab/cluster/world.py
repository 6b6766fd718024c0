"""The simulated cluster's state: what is true, whatever the API says about it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any

from ....module_utils._model.cluster import Cluster, Guest, Node, Row, Version
from ....module_utils._model.config import Crs
from ....module_utils._model.load import Amount
from ....module_utils._model.snapshot import parse_crs
from .files import HaFiles
from .load import Demand, Timeline, amount_at, combined, constant
from .records import API_DAEMON, ROOT, Line, Records, Task
from .settings import Settings
from .system import System

EVERY = "all"


class Refusal(Exception):
    """Proxmox's answer to what it will not do."""

    def __init__(self, message: str, status: int = 500, errors: Row | None = None) -> None:
        super().__init__(message)
        self.status, self.errors = status, errors


@dataclass
class Listing:
    """A guest as its node last reported it."""

    sender: Host
    spec: Guest
    status: str
    started: int | None
    until: int | None = None  # the last report for which this held, once the guest has changed


@dataclass
class Replica:
    """A replication job."""

    config: dict[str, Any]
    last_sync: int  # 0: never
    next_sync: int
    failures: int
    error: str | None


@dataclass(eq=False)
class Machine:
    """A guest. `spec` holds what does not change while the lab runs."""

    spec: Guest
    node: str
    maxcpu: float
    maxmem: int
    config: Row
    demand: Demand
    started: int | None  # None while it is stopped
    lock: str | None
    disks_on: str  # the node that holds its local disks
    disk_size: int  # of its first disk
    arrived: int = 0  # when it last moved
    timeline: Timeline = field(default_factory=Timeline)
    run_state: str = "running"  # QEMU's, while there is a process
    overhead: int = 0  # memory that it takes on the node beyond what it reports
    listing: Listing | None = None
    leftovers: frozenset[str] = frozenset()  # nodes that still hold its old cloud-init drive

    @property
    def running(self) -> bool:
        """It has a process, even if that is paused."""
        return self.started is not None

    @property
    def in_service(self) -> bool:
        """As HA counts it. The backup of a stopped VM starts QEMU, but not the guest."""
        return self.running and (self.run_state, self.lock) != ("prelaunch", "backup")

    @property
    def status(self) -> str:
        return self.run_state if self.running else "stopped"

    def memory_at(self, time: int) -> float:
        """What it takes of a node on which it runs."""
        return amount_at(self.demand, time)[1] + self.overhead

    def task_type(self, action: str) -> str:
        if self.spec.is_container:
            return f"vz{action}"
        return "qmigrate" if action == "migrate" else f"qm{action}"


@dataclass(eq=False)
class Host:
    """A node. `spec` holds what does not change while the lab runs."""

    spec: Node
    name: str
    number: int
    maxcpu: float
    maxmem: int
    version: Version
    kernel: str
    booted: int
    up: bool
    skew: int
    own_load: Amount = (0.0, 0.0)
    system: System = field(default_factory=System)
    isolated: bool = False
    leaving: str | None = None  # reboot or shutdown, once asked for
    back_at: float | None = None
    guests: dict[str, Machine] = field(default_factory=dict)
    timeline: Timeline = field(default_factory=Timeline)
    transfers: list[tuple[int, int, float, str]] = field(default_factory=list)  # from, to, B/s, key
    heard: int = 0  # when it last reported its figures
    heard_boot: int = 0
    inactive: dict[str, int] = field(default_factory=dict)  # storage that does not work, since
    vnets: dict[str, Row] = field(default_factory=dict)
    orphans: list[Job] = field(default_factory=list)  # running when it died


@dataclass(eq=False)
class Job:
    """A task that is still running. `finish` gets the failure, if there was one."""

    task: Task
    guest: Machine
    due: float
    finish: Callable[[str | None], None]
    target: str | None = None


@dataclass(eq=False)
class World:
    origin: Cluster  # the snapshot, filled in
    settings: Settings
    zone: tzinfo
    began: int
    now: int
    ceph: str
    options: dict[str, Any] = field(default_factory=dict)
    options_text: str = ""  # datacenter.cfg
    crs: Crs = field(default_factory=Crs)
    hosts: dict[str, Host] = field(default_factory=dict)
    guests: dict[str, Machine] = field(default_factory=dict)  # by sid
    files: HaFiles = field(default_factory=HaFiles)
    records: Records = field(default_factory=Records)
    jobs: list[Job] = field(default_factory=list)
    changed: set[Machine] = field(default_factory=set)  # since their node's last report
    counts_memory: bool = False  # the snapshot says what its VMs really take
    replication: list[Replica] = field(default_factory=list)
    troubles: set[tuple[str, str]] = field(default_factory=set)  # what goes wrong, and for whom
    ceph_flags: set[str] = field(default_factory=set)
    members: frozenset[str] = frozenset()  # the nodes that see each other
    quorate: frozenset[str] = frozenset()
    revision: int = 0  # counts changes, so that a round in which nothing can happen is skipped

    def stir(self) -> None:
        self.revision += 1

    def suffers(self, trouble: str, subject: str = EVERY) -> bool:
        return (trouble, subject) in self.troubles or (trouble, EVERY) in self.troubles

    def guest_by_id(self, vmid: object) -> Machine | None:
        return self.guests.get(f"vm:{vmid}") or self.guests.get(f"ct:{vmid}")

    def find_guest(self, word: str) -> Machine | None:
        """By id, sid or name."""
        named = (guest for guest in self.guests.values() if guest.spec.name == word)
        return self.guest_by_id(word) or self.guests.get(word) or next(named, None)

    def arriving(self, node: str) -> list[Machine]:
        """A live migration holds memory and devices on its target from the start."""
        return [job.guest for job in self.jobs if job.target == node and job.guest.running]

    def set_options(self, options: dict[str, Any]) -> None:
        self.options, self.crs = options, parse_crs(options.get("crs"))

    def seen_from(self, host: Host) -> frozenset[str]:
        return frozenset({host.name}) if host.isolated else self.members

    def count_votes(self) -> None:
        hosts = self.hosts.values()
        self.members = frozenset(host.name for host in hosts if host.up and not host.isolated)
        votes = {h.name: int((h.spec.corosync or {}).get("quorum_votes", 1)) for h in hosts}
        witness = self.origin.qdevice or {}
        present = sum(votes[name] for name in self.members) + (witness.get("State") == "Connected")
        enough = 2 * present > sum(votes.values()) + bool(witness)
        self.quorate = self.members if enough else frozenset()
        self.stir()

    def measure(self, host: Host, *changed: Machine) -> None:
        """Note what the node and those guests use from now on."""
        for guest in changed:
            guest.timeline.change(self.now, guest.demand if guest.running else None)
            self.changed.add(guest)
            if guest.listing and guest.listing.until is None:
                guest.listing.until = guest.listing.sender.heard
        running = [guest for guest in host.guests.values() if guest.running]
        unreported: Demand = {constant: (0.0, sum(guest.overhead for guest in running))}
        total = combined([{constant: host.own_load}, unreported, *(one.demand for one in running)])
        host.timeline.change(self.now, total if host.up else None)
        self.stir()

    def usage(self, measured: Host | Machine) -> Amount:
        return measured.timeline.at(self.now) or (0.0, 0.0)

    def log(self, node: str, service: str, text: str) -> None:
        self.records.journal.append(Line(self.now + self.hosts[node].skew, node, service, text))

    def start_task(
        self, node: str, kind: str, subject: object = "", user: str = ROOT, daemon: str = API_DAEMON
    ) -> Task:
        time = self.now + self.hosts[node].skew
        task = self.records.start_task(time, node, kind, subject, user, daemon)
        self.log(node, daemon, f"<{user}> starting task {task.upid}")
        return task

    def end_task(self, task: Task, failure: str | None = None) -> Task:
        task.endtime, task.status = self.now + self.hosts[task.node].skew, failure or "OK"
        if failure:
            self.log(task.node, task.daemon, failure)
        self.log(task.node, task.daemon, f"<{task.user}> end task {task.upid} {task.status}")
        self.stir()
        return task


def cpu_fraction(measured: Host | Machine, cores: float) -> float:
    return (round(cores / measured.maxcpu, 12) if measured.maxcpu else measured.spec.cpu) or 0
