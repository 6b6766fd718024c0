"""A snapshot is a Cluster as JSON, in the API's own spelling."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, TypeVar

from .cluster import Agent, Cluster, Guest, Manager, Node, Row, Service, Version
from .config import MARGIN, THRESHOLD, Crs, Resource, Rule, crs_text, is_true
from .errors import InputError
from .history import LARGEST, History, Series
from .notes import Notes

FORMAT = 1

_T = TypeVar("_T")
_Reader = Callable[[Any], Any]
_LIST_ITEM = re.compile(r"[^,;\s]+")
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
_CURE = "Take a snapshot with the cluster_info module."


def parse_snapshot(data: object) -> Cluster:
    """Read a snapshot, or a `cluster_info` result that holds one."""
    if isinstance(data, Mapping) and "nodes" not in data and "snapshot" in data:
        data = data["snapshot"]
    if not isinstance(data, Mapping) or not data.get("nodes"):
        raise InputError(f"This is not a snapshot: it has no list of nodes. {_CURE}")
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
                f" {_CURE}"
            )
    return cluster


def dump_snapshot(cluster: Cluster) -> dict[str, Any]:
    plain = {key: getattr(cluster, key) for key in _CLUSTER_KEYS}
    return _known(
        {
            "format": FORMAT,
            **plain,
            "crs": dict(cluster.crs.stored),
            "notes": dict(cluster.notes.entries),
            "manager": cluster.manager and asdict(cluster.manager, dict_factory=_known),
            "nodes": [_dump_node(node) for node in cluster.nodes.values()],
            "guests": [_dump_guest(guest) for guest in cluster.guests.values()],
            "resources": [dump_resource(resource) for resource in cluster.resources.values()],
            "rules": [dump_rule(rule) for rule in cluster.rules.values()],
        }
    )


def parse_crs(value: Row | str | None) -> Crs:
    """Read the object that the API returns, or the `k=v,k=v` text that it takes."""
    if isinstance(value, str):
        value = dict(item.strip().split("=", 1) for item in value.split(",") if item.strip())
    crs = Crs({key: crs_text(item) for key, item in (value or {}).items() if item is not None})
    _one_of(crs.mode, "basic", "static", "dynamic")
    _one_of(crs.method, "bruteforce", "topsis")
    for figure in (crs.stored.get(THRESHOLD), crs.stored.get(MARGIN), crs.hold_duration):
        _amount(figure)
    return crs


def parse_resource(row: Row) -> Resource:
    get = row.get
    return Resource(
        str(row["sid"]),
        _one_of(get("state"), None, "started", "stopped", "enabled", "disabled", "ignored"),
        _flag(get("failback")),
        _flag(get("auto-rebalance")),
        _whole(get("max_restart")),
        _whole(get("max_relocate")),
        _text(get("comment")),
        _text(get("group")),
    )


def dump_resource(resource: Resource) -> dict[str, Any]:
    return _known(
        {
            "sid": resource.sid,
            "state": resource.state,
            "failback": _whole(resource.failback),
            "auto-rebalance": _whole(resource.auto_rebalance),
            "max_restart": resource.max_restart,
            "max_relocate": resource.max_relocate,
            "comment": resource.comment,
            "group": resource.group,
        }
    )


def parse_rule(row: Row) -> Rule:
    nodes = row.get("nodes")
    if not isinstance(nodes, Mapping):
        nodes = dict(item.partition(":")[::2] for item in split_list(nodes))
    return Rule(
        name=str(row["rule"]),
        type=_one_of(row["type"], "node-affinity", "resource-affinity"),
        resources=frozenset(split_list(row.get("resources"))),
        affinity=_one_of(row.get("affinity", "positive"), "positive", "negative"),
        nodes={str(node): int(priority or 0) for node, priority in nodes.items()},
        strict=_flag(row.get("strict")),
        enabled=not is_true(row.get("disable")),
        comment=_text(row.get("comment")),
    )


def dump_rule(rule: Rule) -> dict[str, Any]:
    nodes = sorted(f"{node}:{rank}" if rank else node for node, rank in rule.nodes.items())
    return _known(
        {
            "rule": rule.name,
            "type": rule.type,
            "affinity": rule.affinity,
            "resources": ",".join(sorted(rule.resources)),
            "nodes": ",".join(nodes) or None,
            "strict": _whole(rule.strict),
            "disable": None if rule.enabled else 1,
            "comment": rule.comment,
        }
    )


def split_list(value: Any) -> list[str]:
    """The items of a list, or of text that separates them by commas, semicolons or blanks."""
    if isinstance(value, list | tuple | set | frozenset):
        value = ",".join(map(str, value))
    return [] if value is None else _LIST_ITEM.findall(str(value))


def parse_version(text: object) -> Version:
    """Read "9.2.6", or "9.2.6-1", as (9, 2, 6)."""
    match = re.search(r"\d+(\.\d+)*", str(text))
    if match is None:
        raise ValueError(f"{text!r} is not a version")
    return tuple(map(int, match[0].split(".")))


def _parse_node(row: Row) -> Node:
    status = row.get("status", "online")
    return Node(
        name=str(row["node"]),
        status=_one_of(
            "offline" if status == "unknown" else status, "online", "offline", "maintenance"
        ),
        **{key: read(row[key]) for key, read in _NODE_KEYS.items() if row.get(key) is not None},
    )


def _dump_node(node: Node) -> dict[str, Any]:
    return _known(
        {
            "node": node.name,
            "status": node.status,
            **{key: getattr(node, key) for key in _NODE_KEYS},
            "version": node.version and ".".join(map(str, node.version)),
            "history": _dump_history(node.history),
        }
    )


def _parse_guest(row: Row) -> Guest:
    get = row.get
    vmid, kind, tags = int(row["vmid"]), _one_of(row["type"], "qemu", "lxc"), get("tags")
    config, history = get("config"), get("history")
    return Guest(
        f"ct:{vmid}" if kind == "lxc" else f"vm:{vmid}",
        vmid,
        kind,
        str(row["node"]),
        str(get("status") or "unknown"),
        _amount(get("maxcpu")),
        _whole(get("maxmem")),
        _amount(get("cpu")),
        _whole(get("mem")),
        _text(get("name")),
        tuple(split_list(tags)) if tags else (),
        _text(get("pool")),
        bool(_flag(get("template"))),
        get("lock") or None,
        None if config is None else dict(config),
        None if history is None else _parse_history(history),
    )


def _dump_guest(guest: Guest) -> dict[str, Any]:
    keys = "vmid type node status maxcpu maxmem cpu mem name pool lock config"
    return _known(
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
    services = {sid: Service(**one) for sid, one in row.get("services", {}).items()}
    agents = {node: Agent(**one) for node, one in row.get("agents", {}).items()}
    return Manager(**{**row, "services": services, "agents": agents})


def _index(data: Row, key: str, parse: Callable[[Row], _T], identity: str) -> dict[str, _T]:
    rows = data.get(key) or []
    if not isinstance(rows, list | tuple):
        raise InputError(f"The snapshot's {key} must be a list. {_CURE}")
    items: dict[str, _T] = {}
    for position, row in enumerate(rows):
        try:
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
    return InputError(f"Cannot read the snapshot's {place}: {cause}. {_CURE}")


def _known(items: Any) -> dict[str, Any]:
    return {key: value for key, value in dict(items).items() if value is not None}


def _one_of(value: Any, *choices: str | None) -> Any:
    if value not in choices:
        raise ValueError(f"{value!r} is not one of {', '.join(filter(None, choices))}")
    return value


def _amount(value: Any) -> float | None:
    if value is None or value == "":
        return None
    number = value if type(value) is int else float(value)
    if not 0 <= number < LARGEST:
        raise ValueError(f"{value!r} is out of range")
    return number


def _whole(value: Any) -> int | None:
    number = _amount(value)
    return None if number is None else int(number)


def _flag(value: Any) -> bool | None:
    return None if value is None else is_true(value)


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _rows(rows: Any) -> list[Row]:
    return [dict(row) for row in rows]


_NODE_KEYS: Mapping[str, _Reader] = {
    "maxcpu": _amount,
    "maxmem": _whole,
    "cpu": _amount,
    "mem": _whole,
    "version": parse_version,
    "uptime": _whole,
    "ip": str,
    "clock_skew": float,
    "cpuinfo": dict,
    "network": _rows,
    "bridges": split_list,
    "corosync": dict,
    "history": _parse_history,
}
_CLUSTER_KEYS: Mapping[str, _Reader] = {
    "name": str,
    "time": _whole,
    "utc_offset": int,
    "timezone": str,
    "quorate": is_true,
    "crs": parse_crs,
    "notes": lambda entries: Notes({key: dict(entry) for key, entry in entries.items()}),
    "manager": _parse_manager,
    "options": dict,
    "qdevice": dict,
    "storage": _rows,
    "mappings": lambda kinds: {kind: _rows(rows) for kind, rows in kinds.items()},
    "replication": _rows,
    "backup_jobs": _rows,
    "running_tasks": _rows,
    "unread": dict,
}
