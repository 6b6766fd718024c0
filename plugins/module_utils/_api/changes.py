"""The tasks that changed what runs where. HA's settings leave no task, and no time of change."""

from __future__ import annotations

from .._model.activity import ClusterChange
from .client import Client
from .tasks import paged

_LONGEST_TASK = 6 * 3600  # the list is filtered by a task's start, and it is the end that counts
_GUEST_ACTIONS = (
    *("create", "clone", "restore", "destroy", "rollback"),
    *("start", "stop", "shutdown", "reboot", "reset", "suspend", "resume"),
)
_CHANGES = {
    *(f"{kind}{action}" for kind in ("qm", "vz") for action in _GUEST_ACTIONS),
    *("qmigrate", "vzmigrate", "hamigrate", "hastart", "hastop", "qmmove", "move_volume"),
    *("startall", "stopall", "migrateall"),
}


def read_changes(client: Client, node: str, since: int, now: int) -> list[ClusterChange]:
    """Those that ended after `since`. One that is still running counts as ending now."""
    rows = paged(client, "nodes", node, "tasks", source="all", since=max(0, since - _LONGEST_TASK))
    changes = []
    for row in rows:
        ended, subject = int(row.get("endtime") or now), str(row.get("id") or "")
        if row.get("type") in _CHANGES and ended >= since:
            what = " ".join(filter(None, ["task", row["type"], subject, "on", node]))
            changes.append(
                ClusterChange(ended, what, int(subject) if subject.isdecimal() else None)
            )
    return changes
