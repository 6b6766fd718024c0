"""Ceph, as far as taking a node out of service needs it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .._model.cluster import Row
from .._model.config import is_true
from .._model.errors import RefusedError
from .client import ApiError, Client

_NOT_INSTALLED = "not installed"
_NOT_SET_UP = "not initialized"
_UNFIT_STATES = frozenset(["inconsistent", "repair", "stale", "laggy"])


def has_ceph(client: Client, nodes: Iterable[str]) -> bool:
    """Only Proxmox's own words for "there is none" mean that. Any other error is raised."""
    refusal = _refusal(client, "cluster")
    # "Not installed" speaks only for the node that answered.
    for node in nodes if refusal == _NOT_INSTALLED else ():
        if not _refusal(client, "nodes", node):
            raise RefusedError(
                f"Ceph runs on {node}, but not on the node that answers the API, so its flags"
                " cannot be set. Name only nodes with Ceph in api_host."
            )
    return not refusal


def read_troubles(client: Client) -> list[str]:
    """Empty when every placement group is clean and Ceph warns of nothing but `noout`."""
    status = client.get("cluster", "ceph", "status") or {}
    health, groups = status.get("health") or {}, status.get("pgmap") or {}
    if "status" not in health or "num_pgs" not in groups:
        return ["its status is unknown"]
    checks = health.get("checks") or {}
    troubles = [
        f"{name} ({_summary(check)})"
        for name, check in sorted(checks.items())
        if not is_true(check.get("muted")) and not _is_only_noout(name, check)
    ]
    if health["status"] != "HEALTH_OK" and not checks:
        troubles.append(health["status"])
    total = int(groups["num_pgs"])
    clean = sum(int(row["count"]) for row in groups.get("pgs_by_state") or () if _is_clean(row))
    if clean < total:
        troubles.append(f"{total - clean} of {total} placement groups are not clean")
    return troubles


def read_daemons(client: Client, node: str) -> list[tuple[str, str]]:
    """The kind and id of each OSD, monitor and metadata server there."""
    metadata = client.get("cluster", "ceph", "metadata") or {}
    daemons = []
    for kind in ("osd", "mon", "mds"):
        listed = metadata.get(kind) or {}
        rows = listed.items() if isinstance(listed, Mapping) else ((r["id"], r) for r in listed)
        daemons += [
            (kind, str(key).partition("@")[0])
            for key, row in rows
            if str(row.get("hostname", "")).partition(".")[0] == node
        ]
    return daemons


def read_objection(client: Client, node: str) -> str | None:
    """Why Ceph cannot spare that node's daemons now."""
    for kind, name in read_daemons(client, node):
        answer = client.get(
            "nodes", node, "ceph", "cmd-safety", service=kind, id=name, action="stop"
        )
        if not is_true(answer.get("safe")):
            return f"Ceph says that {kind}.{name} must not stop: {answer.get('status')}"
    return None


def read_noout(client: Client) -> bool:
    return is_true(client.get("cluster", "ceph", "flags", "noout"))


def write_noout(client: Client, value: bool) -> None:
    client.put("cluster", "ceph", "flags", "noout", value=int(value))


def _refusal(client: Client, *where: str) -> str | None:
    try:
        client.get(*where, "ceph", "status")
    except ApiError as error:
        for words in (_NOT_INSTALLED, _NOT_SET_UP):
            if words in error.message:
                return words
        if error.transient:
            raise
        raise RefusedError(
            f"Ceph's health is unknown, so no node may stop. Check `ceph status`. {error}"
        ) from error
    return None


def _summary(check: Row) -> str:
    return str((check.get("summary") or {}).get("message", ""))


def _is_only_noout(name: str, check: Row) -> bool:
    return name == "OSDMAP_FLAGS" and _summary(check).partition(" ")[0] == "noout"


def _is_clean(row: Row) -> bool:
    states = set(row["state_name"].split("+"))
    return {"active", "clean"} <= states and not states & _UNFIT_STATES
