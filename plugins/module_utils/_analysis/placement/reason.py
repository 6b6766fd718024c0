"""Why a guest may not go to a node, in a form that code can read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

# How a guest arrives: running, by stop and start, recovered after a failure, or created there.
Way = Literal["live", "restart", "cold", "new"]

NodeCode = Literal["node-offline", "node-maintenance", "migration-network"]
RuleCode = Literal["node-rule", "failback", "not-preferred", "keep-apart", "keep-together"]
LastingCode = Literal[
    "unread",
    "container",
    "device",
    "mapping",
    "local-disk",
    "cloud-init",
    "storage",
    "bridge",
    "snippet",
    "threads",
    "cpu-type",
    "cpu-host",
]
PassingCode = Literal["lock", "storage-inactive", "replica", "snippet-missing"]
RoomCode = Literal["memory", "device-busy"]
Code = NodeCode | RuleCode | LastingCode | PassingCode | RoomCode | Literal["way-back"]
Codes = frozenset[str]

NODE: Codes = frozenset(get_args(NodeCode))
RULES: Codes = frozenset(get_args(RuleCode))  # all that Proxmox's own balancer heeds
LASTING: Codes = frozenset(get_args(LastingCode))  # grounds for a confining rule or a pin
PASSING: Codes = frozenset(get_args(PassingCode))  # a fault or a task, which will end
ROOM: Codes = frozenset(get_args(RoomCode))  # depends on who else is there
NEEDS = LASTING | PASSING  # depends on the guest and the node alone
ALL = NODE | RULES | NEEDS | ROOM
WAY_BACK: Codes = frozenset({"way-back"})  # not in ALL: it binds those who bring a guest back
# HA carries out a request for a node of lower priority, as long as failback is off.
ON_REQUEST = ALL - {"not-preferred"}


@dataclass(frozen=True, slots=True)
class Reason:
    code: Code
    sid: str
    node: str
    rule: str | None
    text: str  # a clause for people; no code reads it

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, slots=True)
class Verdict:
    reasons: tuple[Reason, ...] = ()
    unknown: tuple[Reason, ...] = ()  # what could not be told

    @property
    def fits(self) -> bool:
        """As far as is known."""
        return not self.reasons


def clauses(reasons: Iterable[Reason]) -> str:
    return "; ".join(dict.fromkeys(reason.text for reason in reasons))
