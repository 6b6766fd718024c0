"""The disabled HA rules that serve as our lock, and as the marks of emergency stops.

Proxmox has no digest for the datacenter options, but it creates a rule atomically.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from .._model.cluster import Row
from .._model.notes import LOCK_RULE, STOP_RULE, Notes, Stop, is_lock_rule
from .client import ApiError, Client
from .config import RULES_PATH, read_all_rule_rows

_STOP_TEXT = "An emergency stop of evenkeel.pve. "


@dataclass(frozen=True)
class LockRules:
    holder: str | None = None  # the lock's comment
    stops: Mapping[str, Stop] = field(default_factory=dict)  # by the name of the mark
    hides_affinity: bool = False  # the node that answered does not know negative node rules
    supported: bool = True


@dataclass(frozen=True)
class Members:
    """A rule needs resources and nodes. With all nodes it is harmless even if it is enabled."""

    sids: Sequence[str]
    nodes: Sequence[str]


def read_lock_rules(client: Client) -> LockRules:
    rows = read_all_rule_rows(client)
    return LockRules(supported=False) if rows is None else parse_lock_rules(rows)


def parse_lock_rules(rows: Iterable[Row]) -> LockRules:
    node_rules = [row for row in rows if row.get("type") == "node-affinity"]
    ours = {r["rule"]: str(r.get("comment", "")) for r in node_rules if is_lock_rule(r["rule"])}
    return LockRules(
        ours.pop(LOCK_RULE, None),
        {name: _stop(name, comment) for name, comment in ours.items()},
        any("affinity" not in row for row in node_rules if not is_lock_rule(row["rule"])),
    )


def create_lock(client: Client, comment: str, members: Members) -> bool:
    """False when somebody else was quicker."""
    return _create(client, LOCK_RULE, comment, members)


def create_mark(client: Client, stop: Stop, members: Members) -> None:
    _create(client, STOP_RULE + stop.id, _STOP_TEXT + json.dumps(asdict(stop)), members)


def rewrite_lock(client: Client, holder: str, comment: str, members: Members) -> bool:
    """Compare and swap. False when the lock is no longer `holder`'s, or any rule has changed."""
    try:
        row = client.get(*RULES_PATH, LOCK_RULE)
        if row.get("comment", "") != holder:
            return False
        client.put(*RULES_PATH, LOCK_RULE, **_fields(comment, members), digest=row["digest"])
    except ApiError as error:
        if error.stale_digest or "no such ha rule" in error.message:
            return False
        raise
    return True


def delete_rule(client: Client, name: str) -> None:
    client.delete(*RULES_PATH, name)


def _create(client: Client, name: str, comment: str, members: Members) -> bool:
    try:
        client.post(*RULES_PATH, rule=name, **_fields(comment, members))
    except ApiError as error:
        if "already defined" in error.message:
            return False
        raise
    return True


def _fields(comment: str, members: Members) -> dict[str, object]:
    listed = {"resources": list(members.sids) or None, "nodes": list(members.nodes)}
    return {"type": "node-affinity", **listed, "disable": True, "comment": comment}


def _stop(name: str, comment: str) -> Stop:
    try:
        stop = Notes({Stop.KEY: dict(json.loads(comment.removeprefix(_STOP_TEXT)))}).get(Stop)
    except (TypeError, ValueError):  # edited by hand, but a stop all the same
        stop = None
    return stop if stop and stop.id else Stop(id=name.removeprefix(STOP_RULE))
