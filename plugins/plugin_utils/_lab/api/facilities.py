"""Configuration that the lab serves as the snapshot has it: storage, mappings, jobs, corosync."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ....module_utils._model.cluster import Row
from ..cluster.obstacles import has_storage
from .inventory import STORAGE_SIZE, visible_storage
from .parameters import FLAG, NODE, TEXT
from .routing import Call, Route


def _storage(call: Call) -> list[Row]:
    return [
        row for row in visible_storage(call) if call.params.get("type") in (None, row.get("type"))
    ]


def _node_storage(call: Call) -> list[Row]:
    rows: list[Row] = []
    for row in visible_storage(call):
        name, content = row["storage"], row.get("content", "images")
        enabled = int(has_storage(call.world, name, call.host.name))
        wanted = (
            call.params.get("storage", name) == name and call.params.get("content", "") in content
        )
        if wanted and (enabled or not call.params.get("enabled")):
            rows.append(
                {
                    "storage": name,
                    "type": row.get("type", "dir"),
                    "content": content,
                    "shared": row.get("shared", 0),
                    "enabled": enabled,
                    "active": enabled,
                    "total": STORAGE_SIZE,
                    "used": STORAGE_SIZE // 4,
                    "avail": STORAGE_SIZE * 3 // 4,
                }
            )
    return rows


def _mappings(kind: str, call: Call) -> list[Row]:
    rows = (call.world.origin.mappings or {}).get(kind, ())
    return [
        {"description": "", **row}
        for row in rows
        if call.who.may("Mapping.Audit", f"/mapping/{kind}/{row.get('id')}")
    ]


def _replication(call: Call) -> list[Row]:
    rows = call.world.origin.replication or ()
    return [row for row in rows if call.who.may("VM.Audit", f"/vms/{row.get('guest')}")]


def _backup_jobs(call: Call) -> Sequence[Row]:
    return call.world.origin.backup_jobs or []


def _corosync_nodes(call: Call) -> list[Row | None]:
    return [host.spec.corosync for host in call.world.hosts.values()]


_STORAGE_FILTER = {
    "content": TEXT,
    "enabled": FLAG,
    "format": FLAG,
    "storage": TEXT,
    "target": NODE,
}
ROUTES = [
    Route("GET /storage", _storage, params={"type": TEXT}),
    Route("GET /nodes/{node}/storage", _node_storage, params=_STORAGE_FILTER),
    Route("GET /cluster/replication", _replication),
    Route("GET /cluster/backup", _backup_jobs, "Sys.Audit"),
    Route("GET /cluster/config/nodes", _corosync_nodes, "Sys.Audit"),
    Route("GET /cluster/config/qdevice", lambda call: call.world.origin.qdevice, "Sys.Audit"),
    *(
        Route(f"GET /cluster/mapping/{kind}", partial(_mappings, kind), params={"check-node": NODE})
        for kind in ("pci", "usb", "dir")
    ),
]
