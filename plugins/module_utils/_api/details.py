"""What the audit reads beyond the cluster-wide lists.

A snapshot gets attached to tickets, so each reader keeps a list of known keys and nothing
else: these replies also hold passwords, keys and free text.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._model.cluster import Row, Version
from .._model.snapshot import parse_version
from .client import ApiError, Client

_STORAGE_KEYS = "storage type content shared nodes disable path server portal monhost"
_BACKUP_KEYS = "id enabled schedule starttime dow mode storage node all vmid pool exclude"
_REPLICATION_KEYS = "id guest source target schedule disable remove_job"


@dataclass(frozen=True)
class Clock:
    time: int
    utc_offset: int
    timezone: str | None


@dataclass(frozen=True)
class Hardware:
    cpuinfo: Row
    ksm: int | None


def read_clock(client: Client, node: str) -> Clock:
    reply = client.get("nodes", node, "time")
    time = int(reply["time"])
    offset = round((int(reply.get("localtime", time)) - time) / 60) * 60
    return Clock(time, offset, reply.get("timezone"))


def read_version(client: Client, node: str) -> Version:
    return parse_version(client.get("nodes", node, "version")["version"])


def read_hardware(client: Client, node: str) -> Hardware:
    status = client.get("nodes", node, "status")
    cpuinfo = _only([status.get("cpuinfo") or {}], "model vendor family flags cpus cores sockets")
    return Hardware(cpuinfo[0], int((status.get("ksm") or {}).get("shared") or 0) or None)


def read_bridges(client: Client, node: str) -> Sequence[str]:
    return sorted(row["iface"] for row in client.get("nodes", node, "network", type="any_bridge"))


def read_corosync(client: Client) -> dict[str, Row]:
    rows = client.get("cluster", "config", "nodes") or []
    return {str(row.get("node") or row.get("name")): row for row in rows}


def read_qdevice(client: Client) -> Row:
    return dict(client.get("cluster", "config", "qdevice") or {})


def read_running_tasks(client: Client) -> Sequence[Row]:
    running = (row for row in client.get("cluster", "tasks") or () if not row.get("endtime"))
    return _only(running, "upid node type id starttime")


def read_storage(client: Client) -> Sequence[Row]:
    return _only(client.get("storage"), _STORAGE_KEYS)


def read_replication(client: Client) -> Sequence[Row]:
    return _only(client.get("cluster", "replication"), _REPLICATION_KEYS)


def read_backup_jobs(client: Client) -> Sequence[Row]:
    return _only(client.get("cluster", "backup"), _BACKUP_KEYS)


def read_mappings(client: Client) -> dict[str, Sequence[Row]]:
    mappings = {}
    for kind in ("pci", "usb", "dir"):
        try:
            rows = client.get("cluster", "mapping", kind)
        except ApiError as error:
            if not error.not_implemented:
                raise
            rows = []
        mappings[kind] = _only(rows, "id map live-migration-capable")
    return mappings


def _only(rows: Iterable[Row] | None, keys: str) -> Sequence[Row]:
    return [{key: row[key] for key in keys.split() if key in row} for row in rows or ()]
