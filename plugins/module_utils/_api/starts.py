"""When guests were started, by a node's task list."""

from __future__ import annotations

from .client import Client
from .tasks import paged

_PREFIXES = {"qmstart": "vm", "vzstart": "ct"}


def read_start_times(client: Client, node: str, since: int) -> dict[str, int]:
    """By sid: when its last start there ended."""
    times: dict[str, int] = {}
    for kind, prefix in _PREFIXES.items():
        for row in paged(client, "nodes", node, "tasks", typefilter=kind, since=since):
            sid = f"{prefix}:{row.get('id')}"
            times[sid] = max(times.get(sid, 0), int(row.get("endtime") or 0))
    return times
