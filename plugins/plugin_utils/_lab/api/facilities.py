"""Configuration that the lab serves as the snapshot has it: backup jobs and corosync."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._model.cluster import Row
from .routing import Call, Route


def _backup_jobs(call: Call) -> Sequence[Row]:
    return call.world.origin.backup_jobs or []


def _corosync_nodes(call: Call) -> list[Row | None]:
    return [host.spec.corosync for host in call.world.hosts.values()]


ROUTES = [
    Route("GET /cluster/backup", _backup_jobs, "Sys.Audit"),
    Route("GET /cluster/config/nodes", _corosync_nodes, "Sys.Audit"),
    Route("GET /cluster/config/qdevice", lambda call: call.world.origin.qdevice, "Sys.Audit"),
]
