"""A plan as it is saved for approval. Its id is a hash of all the rest, so an edit shows."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

from ..._model.cluster import Guest
from ..._model.errors import InputError

FORMAT = 1
APPLY, ROLLOUT, UPGRADE, ROLLING = "apply", "rollout", "upgrade", "rolling_maintenance"

Action = Literal["move", "restart", "shutdown", "start"]
ACTIONS: tuple[Action, ...] = ("shutdown", "restart", "start", "move")  # the worst first
Cause = Literal["policy", "drain", "drills"]
Fields = Mapping[str, Any]


def action_of_move(guest: Guest) -> Action:
    return "restart" if guest.is_container and guest.running else "move"


@dataclass(frozen=True)
class PlannedWrite:
    kind: str  # options, stop, resource or rule
    name: str
    before: Fields | None  # None: it does not exist
    after: Fields | None
    step: int | None = None  # of a rollout


@dataclass(frozen=True)
class Impact:
    """What happens to a guest. The nodes are a forecast, and do not bind."""

    sid: str
    action: Action
    cause: Cause
    source: str | None = None  # None: whether it happens depends on the load by then
    target: str | None = None


@dataclass(frozen=True)
class KnownGuest:
    """Proxmox gives the id of a destroyed guest to the next new one."""

    name: str | None
    uuid: str | None


@dataclass(frozen=True)
class ChangePlan:
    kind: str
    cluster: str | None = None
    identity: str | None = None  # the fingerprint of the cluster's CA
    label: str | None = None  # its inventory host, in a fleet
    made: int = 0  # on the cluster's clock
    policy_hash: str | None = None
    writes: Sequence[PlannedWrite] = ()
    impacts: Sequence[Impact] = ()
    guests: Mapping[str, KnownGuest] = field(default_factory=dict)
    # Work on nodes. None: this kind of plan does not fix it.
    nodes: Sequence[str] = ()
    reboot: str | None = None
    tasks: Mapping[str, str] | None = None  # the file's name and sha256; empty without tasks
    packages: Mapping[str, Mapping[str, str]] | None = None  # by node; package: version
    # A rollout.
    last_step: int | None = None
    pilot: Sequence[str] = ()
    pilot_margin: str | None = None  # in place of the tuned one
    tuning: Fields | None = None  # as the rollout's state keeps it
    drills: Sequence[str] = ()
    drill_node: str | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.writes or self.nodes or self.drills)

    @cached_property
    def id(self) -> str:
        return _id_of({"format": FORMAT, **asdict(self)})


def hash_of(value: object) -> str:
    """The same however keys and sets are ordered."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=sorted).encode()).hexdigest()


def dump_plan(plan: ChangePlan) -> dict[str, Any]:
    return {"format": FORMAT, "id": plan.id, **asdict(plan)}


def parse_plan(document: Mapping[str, Any], origin: str) -> ChangePlan:
    again = "Use the file as it was saved, or make a new plan with --check."
    if not document.keys() >= {"format", "id", "kind"}:
        raise InputError(
            f"{origin} is not a plan of {APPLY}, {ROLLOUT}, {UPGRADE} or {ROLLING}. Those save"
            " their plan as change-ID.json when they run with --check."
        )
    if isinstance(document["format"], int) and document["format"] > FORMAT:
        raise InputError(
            f"{origin} has format {document['format']}, and this release reads up to {FORMAT}."
            " Upgrade the collection."
        )
    content = {key: value for key, value in document.items() if key != "id"}
    if document["id"] != _id_of(content):
        raise InputError(f"{origin} was edited: its content does not match its id. {again}")
    del content["format"]
    try:
        content["writes"] = [PlannedWrite(**row) for row in content["writes"]]
        content["impacts"] = [Impact(**row) for row in content["impacts"]]
        content["guests"] = {sid: KnownGuest(**row) for sid, row in content["guests"].items()}
        return ChangePlan(**content)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{origin} is damaged: {error}. {again}") from None


def _id_of(content: Mapping[str, Any]) -> str:
    return hash_of(content)[:12]
