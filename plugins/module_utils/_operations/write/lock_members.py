"""Whether this run can write a rule that serves as a lock or a mark, and with which members."""

from __future__ import annotations

from collections.abc import Callable

from ..._api.config import read_resource_rows
from ..._api.details import read_version
from ..._api.errors import ApiError
from ..._api.lock_rules import LockRules, Members
from ..._api.state import read_membership
from ..._model.errors import EvenkeelError
from ..._policy.versions import NEGATIVE_NODE_RULES
from ..module.session import Session

# Purging a rule's last resource deletes the rule.
MOST_MEMBERS = 5
# Any other refusal is a fault, and no reason to write without the lock.
_CAUSES = ("have not been migrated", "unmanaged resource", "non-existent node")


class NoLockError(EvenkeelError):
    """The rule cannot be had here. The message is empty where there is no HA resource."""


def write_with_members(
    session: Session, rules: LockRules, write: Callable[[Members], bool | None]
) -> bool:
    members = _known_members(session) or _read_members(session)
    if not (members.sids or rules.holder is not None):
        raise NoLockError("")
    _check_possible(session, rules)
    for is_last in (False, True):
        try:
            return bool(write(members))
        except ApiError as error:
            if error.status not in (400, 403) and not any(s in error.message for s in _CAUSES):
                raise
            # A resource may have left HA since it was read.
            if is_last or (fresh := _read_members(session)) == members:
                raise NoLockError(f"Proxmox refuses it: {error.message.strip()}") from error
            if not fresh.sids:
                break
            members = fresh
    raise NoLockError("")


def _check_possible(session: Session, rules: LockRules) -> None:
    if not rules.supported:
        raise NoLockError("Proxmox VE 8 has no HA rules")
    if session.privileges.missing(["write_ha"]):
        raise NoLockError("the token lacks Sys.Console on /")
    if rules.hides_affinity and _has_newer_node(session):
        raise NoLockError(
            "the node that answers runs a release before 9.2.6, and its write would turn negative"
            " node rules positive. Name an upgraded node first in api_host"
        )


def _has_newer_node(session: Session) -> bool:
    """Only through such a node can a negative node rule have been written."""
    client = session.client
    online = read_membership(client).online
    try:
        return any(read_version(client, name) >= NEGATIVE_NODE_RULES for name in online)
    except ApiError:
        return True


def _known_members(session: Session) -> Members | None:
    cluster = session.memory.latest
    if cluster is None or not cluster.resources:
        return None
    return _members(sorted(cluster.resources), sorted(cluster.nodes))


def _read_members(session: Session) -> Members:
    sids = [str(row["sid"]) for row in read_resource_rows(session.client)]
    nodes = read_membership(session.client).nodes if sids else []
    return _members(sids, [str(row["name"]) for row in nodes])


def _members(sids: list[str], nodes: list[str]) -> Members:
    return Members(sids[:: max(1, len(sids) // MOST_MEMBERS)][:MOST_MEMBERS], nodes)
