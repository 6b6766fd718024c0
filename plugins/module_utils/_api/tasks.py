"""A node's tasks: migrations, and when guests were started."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.activity import MigrationTask
from .._model.cluster import Row
from .client import Client

_START_KINDS = {"qmstart": "vm", "vzstart": "ct"}

PAGE_ROWS = 1000
_GUEST_KINDS = {"qmigrate": "vm", "vzmigrate": "ct"}


def paged(client: Client, *segments: str, **params: str | int) -> Iterator[Row]:
    """Every row of a list that Proxmox cuts at `limit`."""
    start = 0
    while True:
        rows = client.get(*segments, start=start, limit=PAGE_ROWS, **params) or []
        yield from rows
        if len(rows) < PAGE_ROWS:
            return
        start += len(rows)


def read_migration_tasks(client: Client, node: str, since: int, until: int) -> list[MigrationTask]:
    """The migrations that left this node, running ones included."""
    # By id, since a task that starts between two pages pushes a row onto the next one.
    tasks = {
        row["upid"]: migration_task(f"{kind}:{row['id']}", node, row)
        for task_type, kind in _GUEST_KINDS.items()
        for row in paged(
            client,
            *("nodes", node, "tasks"),
            typefilter=task_type,
            source="all",
            since=since,
            until=until,
        )
    }
    return list(tasks.values())


def migration_task(sid: str, node: str, row: Row) -> MigrationTask:
    started = int(row["starttime"])
    status = str(row.get("status") or "RUNNING")
    if status.upper() == "RUNNING":
        return MigrationTask(sid, node, started)
    succeeded = status == "OK" or status.startswith("WARNINGS")
    ended = int(row.get("endtime") or started)
    return MigrationTask(sid, node, started, ended, None if succeeded else status)


def read_start_times(client: Client, node: str, since: int) -> dict[str, int]:
    """By sid: when its last start there ended."""
    times: dict[str, int] = {}
    for kind, prefix in _START_KINDS.items():
        for row in paged(client, "nodes", node, "tasks", typefilter=kind, since=since):
            sid = f"{prefix}:{row.get('id')}"
            times[sid] = max(times.get(sid, 0), int(row.get("endtime") or 0))
    return times
