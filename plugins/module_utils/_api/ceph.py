"""Ceph, as far as taking a node out of service needs it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .._model.cluster import Row
from .._model.config import is_true
from .._model.errors import RefusedError
from .client import ApiError, Client
from .errors import RequestError

_NOT_INSTALLED = "not installed"
_NOT_SET_UP = "not initialized"
_TIMED_OUT = "got timeout"
_UNKNOWN = "Ceph's health is unknown, so no node may stop. Check `ceph status`."
_UNFIT_STATES = frozenset(["inconsistent", "repair", "stale", "laggy"])


class CephSilentError(RequestError):
    """The monitors did not answer within Proxmox's five seconds, as during an election."""

    transient = True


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


def read_warnings(client: Client) -> list[str]:
    """Empty when every placement group is clean and Ceph warns of nothing but `noout`."""
    status = _patiently(client.get, "cluster", "ceph", "status") or {}
    health, groups = status.get("health") or {}, status.get("pgmap") or {}
    if "status" not in health or "num_pgs" not in groups:
        return ["its status is unknown"]
    checks = health.get("checks") or {}
    warnings = [
        f"{name} ({_summary(check)})"
        for name, check in sorted(checks.items())
        if not is_true(check.get("muted")) and not _is_only_noout(name, check)
    ]
    if health["status"] != "HEALTH_OK" and not checks:
        warnings.append(health["status"])
    total = int(groups["num_pgs"])
    clean = sum(int(row["count"]) for row in groups.get("pgs_by_state") or () if _is_clean(row))
    if clean < total:
        warnings.append(f"{total - clean} of {total} placement groups are not clean")
    return warnings


def read_recovery(client: Client, nodes: Iterable[str]) -> str | None:
    """What Ceph is recovering from, by the first node that has Ceph."""
    for where in (("cluster",), *(("nodes", node) for node in nodes)):
        try:
            groups = (_patiently(client.get, *where, "ceph", "status") or {}).get("pgmap") or {}
        except CephSilentError:
            return "its monitors do not answer"
        except ApiError as error:
            if _NOT_INSTALLED in error.message:
                continue
            return None
        rows = groups.get("pgs_by_state") or ()
        busy = sum(int(row["count"]) for row in rows if not {"active", "clean"} <= _states(row))
        return f"{busy} of {groups['num_pgs']} placement groups are not clean" if busy else None
    return None


def read_daemons(client: Client, node: str) -> list[tuple[str, str]]:
    """The kind and id of each OSD, monitor and metadata server there."""
    metadata = _patiently(client.get, "cluster", "ceph", "metadata") or {}
    daemons = _daemons(metadata, ("osd", "mon", "mds"))
    return [(kind, name) for host, kind, name, _row in daemons if host == node]


def read_old_daemons(client: Client) -> dict[str, list[str]]:
    """By node, those that run another version than its packages have. Empty without Ceph."""
    try:
        metadata = _patiently(client.get, "cluster", "ceph", "metadata") or {}
    except ApiError as error:
        if _NOT_INSTALLED in error.message or _NOT_SET_UP in error.message:
            return {}
        raise
    packages = metadata.get("node") or {}
    old: dict[str, list[str]] = {}
    for host, kind, name, row in _daemons(metadata, ("mon", "mgr", "osd", "mds")):
        installed = ((packages.get(host) or {}).get("version") or {}).get("str")
        running = row.get("ceph_version_short")
        # One of the two may carry the package's revision, as in 19.2.3-pve1.
        if installed and running and installed.partition("-")[0] != running.partition("-")[0]:
            old.setdefault(host, []).append(f"{kind}.{name} ({running}, installed {installed})")
    return old


def read_objection(client: Client, node: str) -> str | None:
    """Why Ceph cannot spare that node's daemons now."""
    for kind, name in read_daemons(client, node):
        answer = _patiently(
            client.get, "nodes", node, "ceph", "cmd-safety", service=kind, id=name, action="stop"
        )
        if not is_true(answer.get("safe")):
            return f"Ceph says that {kind}.{name} must not stop: {answer.get('status')}"
    return None


def read_noout(client: Client) -> bool:
    return is_true(_patiently(client.get, "cluster", "ceph", "flags", "noout"))


def write_noout(client: Client, value: bool) -> None:
    _patiently(client.put, "cluster", "ceph", "flags", "noout", value=int(value))


def _patiently(request: Callable[..., Any], *path: str, **params: object) -> Any:
    """One timeout is tried again here. A wait rides out more of them."""
    for _attempt in range(2):
        try:
            return request(*path, **params)
        except ApiError as error:
            if _TIMED_OUT not in error.message:
                raise
            last = error
    raise CephSilentError(f"{_UNKNOWN} {last}")


def _daemons(metadata: Row, kinds: Iterable[str]) -> Iterator[tuple[str, str, str, Row]]:
    """The node, kind, id and row of each."""
    for kind in kinds:
        listed = metadata.get(kind) or {}
        rows = listed.items() if isinstance(listed, Mapping) else ((r["id"], r) for r in listed)
        for key, row in rows:
            yield (
                str(row.get("hostname", "")).partition(".")[0],
                kind,
                str(key).partition("@")[0],
                row,
            )


def _refusal(client: Client, *where: str) -> str | None:
    try:
        _patiently(client.get, *where, "ceph", "status")
    except ApiError as error:
        for words in (_NOT_INSTALLED, _NOT_SET_UP):
            if words in error.message:
                return words
        if error.transient:
            raise
        raise RefusedError(f"{_UNKNOWN} {error}") from error
    return None


def _summary(check: Row) -> str:
    return str((check.get("summary") or {}).get("message", ""))


def _is_only_noout(name: str, check: Row) -> bool:
    return name == "OSDMAP_FLAGS" and _summary(check).partition(" ")[0] == "noout"


def _is_clean(row: Row) -> bool:
    return {"active", "clean"} <= _states(row) and not _states(row) & _UNFIT_STATES


def _states(row: Row) -> set[str]:
    return set(row["state_name"].split("+"))
