"""What a cluster did, as its tasks and its journal tell it. Times are on the cluster's clock."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class MigrationTask:
    sid: str
    source: str
    started: int
    ended: int | None = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class JournalEntry:
    """A line of the HA manager: the balancer chose a move, a move was ordered, or one failed."""

    time: int
    kind: Literal["chosen", "ordered", "failed"]
    sid: str
    target: str | None = None
    source: str | None = None


@dataclass(frozen=True, slots=True)
class LockRefusal:
    """A line of a node's HA agent, such as "VM is locked (backup)". It names no guest."""

    time: int
    node: str
    kind: str  # "vm" or "ct"
    text: str


@dataclass(frozen=True, slots=True)
class DiskCounters:
    """A VM's disk requests since its process started."""

    operations: int
    nanoseconds: int


@dataclass(frozen=True, slots=True)
class ProbeResult:
    sid: str
    target: str
    ok: bool
    detail: str = ""
    time: int | None = None


@dataclass(frozen=True, slots=True)
class ClusterChange:
    """Something that changed what runs where, dated by its end."""

    time: int
    what: str
    vmid: int | None = None
