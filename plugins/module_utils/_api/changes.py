"""What changed on a node, by its tasks and its HA journal. An edit of a rule leaves no trace."""

from __future__ import annotations

import re
from collections.abc import Collection

from .._model.activity import ClusterChange
from .client import Client
from .journal import read_lines
from .tasks import paged

_LONGEST_TASK = 6 * 3600  # the list is filtered by a task's start, and it is the end that counts
_GUEST_ACTIONS = (
    *("create", "clone", "restore", "destroy", "rollback"),
    *("start", "stop", "shutdown", "reboot", "reset", "suspend", "resume"),
)
_CHANGES = {
    *(f"{kind}{action}" for kind in ("qm", "vz") for action in _GUEST_ACTIONS),
    *("qmigrate", "vzmigrate", "hamigrate", "hastart", "hastop", "qmmove", "move_volume"),
    *("startall", "stopall", "migrateall", "qmconfig", "resize"),
}
# Not 'unknown' => 'online': a manager's first round says that of every node.
_HA_CHANGE = re.compile(
    r"adding new service '(?P<enrolled>[^']+)'|removing stale service '[^']+'"
    r"|node '[^']+': state changed from '(?!unknown')\w+' => '\w+'"
    r"|got crm command: (?:dis)?arm-ha"
)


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


def read_ha_changes(
    client: Client, node: str, since: int, now: int, expected: Collection[str]
) -> list[ClusterChange]:
    """What the HA manager logged there, except that it took on the `expected` resources."""
    matches = (
        (time, _HA_CHANGE.search(text)) for time, text in read_lines(client, node, since, now)
    )
    return [
        ClusterChange(time, f"HA logged: {match[0]}")
        for time, match in matches
        if match and match["enrolled"] not in expected
    ]
