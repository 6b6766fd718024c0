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
from .load import Demand, Timeline, combined, constant
from .records import ROOT, Line, Records, Task
from .settings import Settings

EVERY = "all"


class Refusal(Exception):
    """Proxmox's answer to what it will not do."""

    def __init__(self, message: str, status: int = 500, errors: Row | None = None) -> None:
        super().__init__(message)
        self.status, self.errors = status, errors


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
    arrived: int = 0  # when it last moved
    timeline: Timeline = field(default_factory=Timeline)

    @property
    def running(self) -> bool:
        return self.started is not None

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
    isolated: bool = False
    leaving: str | None = None  # reboot or shutdown, once asked for
    back_at: float | None = None
    guests: dict[str, Machine] = field(default_factory=dict)
    timeline: Timeline = field(default_factory=Timeline)
    transfers: list[tuple[int, int, float, str]] = field(default_factory=list)  # from, to, B/s, key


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
    crs: Crs = field(default_factory=Crs)
    hosts: dict[str, Host] = field(default_factory=dict)
    guests: dict[str, Machine] = field(default_factory=dict)  # by sid
    files: HaFiles = field(default_factory=HaFiles)
    records: Records = field(default_factory=Records)
    jobs: list[Job] = field(default_factory=list)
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
        demands = [guest.demand for guest in host.guests.values() if guest.running]
        total = combined([{constant: host.own_load}, *demands])
        host.timeline.change(self.now, total if host.up else None)
        self.stir()

    def usage(self, measured: Host | Machine) -> Amount:
        return measured.timeline.at(self.now) or (0.0, 0.0)

    def log(self, node: str, service: str, text: str) -> None:
        self.records.journal.append(Line(self.now + self.hosts[node].skew, node, service, text))

    def start_task(self, node: str, kind: str, subject: object = "", user: str = ROOT) -> Task:
        return self.records.start_task(self.now + self.hosts[node].skew, node, kind, subject, user)

    def end_task(self, task: Task, failure: str | None = None) -> Task:
        task.endtime, task.status = self.now + self.hosts[task.node].skew, failure or "OK"
        self.stir()
        return task


def cpu_fraction(measured: Host | Machine, cores: float) -> float:
    return (round(cores / measured.maxcpu, 12) if measured.maxcpu else measured.spec.cpu) or 0
