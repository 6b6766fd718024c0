"""The traces that moves leave, and that say who caused them. Times are on the cluster's clock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .activity import MigrationTask

ROOT = "root@pam"  # HA runs its tasks as this user too

EventKind = Literal[
    "chosen",  # by the balancer
    "requested",  # by the balancer or by anybody else
    "taken-along",  # with the guest `leader`
    "dropped",  # the request is not carried out
    "unasked",  # HA moves a VM of its own accord; for a container there is no such line
    "returning",  # to a node that has left maintenance
    "start-failed",
    "ordered",
    "placed",  # ordered to start elsewhere
    "ended",  # `target` is where it is now
    "recovered",
    "node",  # `subject` is a node, whose state went from `source` to `target`
]


@dataclass(frozen=True, slots=True)
class ManagerEvent:
    time: int
    kind: EventKind
    subject: str
    source: str = ""
    target: str = ""
    leader: str = ""
    detail: str = ""


@dataclass(frozen=True, slots=True)
class UserTask:
    """A migration, or a request that HA make one."""

    run: MigrationTask
    user: str
    upid: str
    target: str | None = None
    by_ha: bool | None = None  # whether HA's agent started it; None if that is unknown


@dataclass(frozen=True, slots=True)
class UserRequest:
    time: int
    vmid: int
    user: str


@dataclass(frozen=True, slots=True)
class OwnMove:
    """A move that one of our runs asked for."""

    before: int  # the cluster's time before the request, and after it
    after: int
    sid: str
    target: str
    work: str  # the role or playbook, if known


@dataclass(frozen=True)
class Trail:
    events: Sequence[ManagerEvent] = ()  # of all guests and nodes, in order
    tasks: Sequence[UserTask] = ()  # of one guest
    requests: Sequence[UserRequest] = ()
    own_moves: Sequence[OwnMove] = ()
