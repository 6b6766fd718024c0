"""A snapshot is a Cluster as JSON, in the API's own spelling."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, TypeVar

from .cluster import Agent, Cluster, Guest, Manager, Node, Row, Service
from .config import is_true
from .errors import InputError
from .history import History, Series
from .notes import Notes
from .phrases import dotted
from .snapshot_config import dump_resource, dump_rule, parse_crs, parse_resource, parse_rule
from .snapshot_fields import (
    as_amount,
    as_flag,
    as_rows,
    as_text,
    as_whole,
    known_keys,
    one_of,
    parse_version,
    split_list,
)

__all__ = [
    "FORMAT",
    "dump_resource",
    "dump_rule",
    "dump_snapshot",
    "parse_crs",
    "parse_resource",
    "parse_rule",
    "parse_snapshot",
    "parse_version",
    "split_list",
]

FORMAT = 1

_T = TypeVar("_T")
_Reader = Callable[[Any], Any]
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
_OTHER_RESOURCES = ("network", "node", "pool", "sdn", "storage")  # /cluster/resources mixes them in
_REMEDY = "Take a snapshot with the cluster_info module."


def parse_snapshot(data: object) -> Cluster:
    """Read a snapshot, or a `cluster_info` result that holds one."""
    if isinstance(data, Mapping) and "nodes" not in data and "snapshot" in data:
        data = data["snapshot"]
    if not isinstance(data, Mapping) or not data.get("nodes"):
        raise InputError(f"This is not a snapshot: it has no list of nodes. {_REMEDY}")
    if str(data.get("format", FORMAT)) != str(FORMAT):
        raise InputError(
            f"The snapshot has format {data['format']}, and this release reads format {FORMAT}."
            " Upgrade evenkeel.pve, or take the snapshot again with this release."
        )
    cluster = Cluster(
        nodes=_index(data, "nodes", _parse_node, "name"),
        guests=_index(data, "guests", _parse_guest, "sid"),
        resources=_index(data, "resources", parse_resource, "sid"),
        rules=_index(data, "rules", parse_rule, "name"),
        **{
            key: _read(key, read, data[key])
            for key, read in _CLUSTER_KEYS.items()
            if data.get(key) is not None
        },
    )
    for guest in cluster.guests.values():
        if guest.node not in cluster.nodes:
            raise InputError(
                f"The snapshot has {guest.sid} on node {guest.node}, which it does not list."
                f" {_REMEDY}"
            )
    return cluster


def dump_snapshot(cluster: Cluster) -> dict[str, Any]:
    plain = {key: getattr(cluster, key) for key in _CLUSTER_KEYS}
    return known_keys(
        {
            "format": FORMAT,
            **plain,
            "crs": dict(cluster.crs.stored),
            "notes": dict(cluster.notes.entries),
            "manager": cluster.manager and asdict(cluster.manager, dict_factory=known_keys),
            "nodes": [_dump_node(node) for node in cluster.nodes.values()],
            "guests": [_dump_guest(guest) for guest in cluster.guests.values()],
            "resources": [dump_resource(resource) for resource in cluster.resources.values()],
            "rules": [dump_rule(rule) for rule in cluster.rules.values()],
        }
    )


def _parse_node(row: Row) -> Node:
    status = row.get("status", "online")
    return Node(
        name=str(row["node"]),
        status=one_of(
            "offline" if status == "unknown" else status, "online", "offline", "maintenance"
        ),
        **{key: read(row[key]) for key, read in _NODE_KEYS.items() if row.get(key) is not None},
    )


def _dump_node(node: Node) -> dict[str, Any]:
    return known_keys(
        {
            "node": node.name,
            "status": node.status,
            **{key: getattr(node, key) for key in _NODE_KEYS},
            "version": node.version and dotted(node.version),
            "history": _dump_history(node.history),
        }
    )


def _parse_guest(row: Row) -> Guest:
    get = row.get
    vmid, kind, tags = int(row["vmid"]), one_of(row["type"], "qemu", "lxc"), get("tags")
    config, history = get("config"), get("history")
    memhost, snapshots = get("memhost"), get("snapshots")
    return Guest(
        f"ct:{vmid}" if kind == "lxc" else f"vm:{vmid}",
        vmid,
        kind,
        str(row["node"]),
        str(get("status") or "unknown"),
        as_amount(get("maxcpu")),
        as_whole(get("maxmem")),
        as_amount(get("cpu")),
        as_whole(get("mem")),
        as_text(get("name")),
        tuple(split_list(tags)) if tags else (),
        as_text(get("pool")),
        bool(as_flag(get("template"))),
        get("lock") or None,
        None if config is None else dict(config),
        None if history is None else _parse_history(history),
        None if memhost is None else as_whole(memhost),
        None if snapshots is None else {name: dict(one) for name, one in snapshots.items()},
    )


def _dump_guest(guest: Guest) -> dict[str, Any]:
    keys = "vmid type node status maxcpu maxmem cpu mem memhost name pool lock config snapshots"
    return known_keys(
        {
            **{key: getattr(guest, key) for key in keys.split()},
            "tags": ";".join(guest.tags) or None,
            "template": 1 if guest.template else None,
            "history": _dump_history(guest.history),
        }
    )


def _parse_history(frames: Row) -> History:
    return {
        frame: Series(
            int(series["start"]),
            int(series["step"]),
            {key: str(column) for key, column in series["columns"].items()},
        )
        for frame, series in frames.items()
    }


def _dump_history(history: History | None) -> dict[str, Any] | None:
    return None if history is None else {frame: asdict(one) for frame, one in history.items()}


def _parse_manager(row: Row) -> Manager:
    services = {sid: _parse_service(one) for sid, one in row.get("services", {}).items()}
    agents = {node: Agent(**one) for node, one in row.get("agents", {}).items()}
    return Manager(**{**row, "services": services, "agents": agents})


def _parse_service(row: Row) -> Service:
    return Service(
        str(row["state"]),
        str(row["node"]),
        as_text(row.get("target")),
        bool(row.get("running")),
        as_text(row.get("maintenance_node")),
    )


def _parse_totem(row: Row) -> Row:
    links = row.get("interface") or {}
    return {**row, "interface": {str(number): dict(link) for number, link in links.items()}}


def _parse_ceph_networks(row: Row) -> Row:
    networks: dict[str, Any] = {k: split_list(row[k]) for k in ("public", "cluster") if k in row}
    if row.get("osds") is not None:
        networks["osds"] = {str(n): _parse_ceph_networks(one) for n, one in row["osds"].items()}
    return networks


def _index(data: Row, key: str, parse: Callable[[Row], _T], identity: str) -> dict[str, _T]:
    rows = data.get(key) or []
    if not isinstance(rows, list | tuple):
        raise InputError(f"The snapshot's {key} must be a list. {_REMEDY}")
    items: dict[str, _T] = {}
    for position, row in enumerate(rows):
        try:
            if key == "guests" and row.get("type") in _OTHER_RESOURCES:
                continue
            item = parse(row)
        except _MALFORMED as error:
            raise _malformed(f"{key}[{position}]", error) from None
        name = getattr(item, identity)
        if name in items:
            raise InputError(f"The snapshot lists {name} twice in {key}. Remove one.")
        items[name] = item
    return items


def _read(key: str, read: _Reader, value: object) -> Any:
    try:
        return read(value)
    except _MALFORMED as error:
        raise _malformed(key, error) from None


def _malformed(place: str, error: Exception) -> InputError:
    cause = f"it lacks {error}" if isinstance(error, KeyError) else error
    return InputError(f"Cannot read the snapshot's {place}: {cause}. {_REMEDY}")


_NODE_KEYS: Mapping[str, _Reader] = {
    "maxcpu": as_amount,
    "maxmem": as_whole,
    "cpu": as_amount,
    "mem": as_whole,
    "version": parse_version,
    "uptime": as_whole,
    "ip": str,
    "clock_skew": float,
    "cpuinfo": dict,
    "network": as_rows,
    "network_pending": is_true,
    "hosts": lambda names: {name.lower(): split_list(one) for name, one in names.items()},
    "bridges": split_list,
    "corosync": dict,
    "history": _parse_history,
    "arcsize": as_whole,
    "ksm": as_whole,
    "inactive_storage": split_list,
    "storage_free": lambda by_storage: {name: int(free) for name, free in by_storage.items()},
    "snippets": lambda by_storage: {name: split_list(one) for name, one in by_storage.items()},
    "mdev": lambda by_mapping: {
        name: {kind: int(free) for kind, free in kinds.items()}
        for name, kinds in by_mapping.items()
    },
}
_CLUSTER_KEYS: Mapping[str, _Reader] = {
    "name": str,
    "identity": str,
    "time": as_whole,
    "utc_offset": int,
    "timezone": str,
    "quorate": is_true,
    "crs": parse_crs,
    "notes": lambda entries: Notes({key: dict(entry) for key, entry in entries.items()}),
    "manager": _parse_manager,
    "options": dict,
    "qdevice": dict,
    "totem": _parse_totem,
    "ceph_networks": _parse_ceph_networks,
    "storage": as_rows,
    "mappings": lambda kinds: {kind: as_rows(rows) for kind, rows in kinds.items()},
    "replication": as_rows,
    "cpu_models": as_rows,
    "backup_jobs": as_rows,
    "running_tasks": as_rows,
    "unread": dict,
    "absent_nodes": split_list,
}
