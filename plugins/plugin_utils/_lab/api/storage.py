"""Storage, its snippets, and replication."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.cluster import Row
from ..cluster import broadcast, replication, snippets
from ..cluster.files import digest_of
from ..cluster.healthy import GIB
from ..cluster.volumes import has_storage, storage_fault
from ..cluster.world import Refusal
from .parameters import FLAG, NODE, TEXT, VMID
from .routing import Call, Route

_SIZE = 4096 * GIB


def _visible(call: Call) -> list[Row]:
    rows = call.world.origin.storage or ()
    return [row for row in rows if call.who.may("Datastore.Audit", f"/storage/{row['storage']}")]


def _described(row: Row) -> Row:
    content, shared = row.get("content", "images"), row.get("shared", 0)
    return {"storage": row["storage"], "content": content, "shared": shared}


def storage_resources(call: Call) -> Iterator[Row]:
    world = call.world
    for storage in _visible(call):
        name = storage["storage"]
        for node, host in world.hosts.items():
            if has_storage(world, name, node):
                row = {"id": f"storage/{node}/{name}", "type": "storage", "node": node}
                row.update(_described(storage), plugintype=storage.get("type", "dir"))
                silence = world.now - host.inactive.get(name, world.now)
                if silence <= broadcast.KEPT_SECONDS and broadcast.of_node(world, host, call.host):
                    yield {**row, "status": "available", "disk": _SIZE // 4, "maxdisk": _SIZE}
                else:
                    yield {**row, "status": "unknown"}


def _index(call: Call) -> list[Row]:
    digest, kind = digest_of(call.world.origin.storage), call.params.get("type")
    return [{**row, "digest": digest} for row in _visible(call) if kind in (None, row.get("type"))]


def _on_node(call: Call) -> list[Row]:
    rows: list[Row] = []
    for storage in _visible(call):
        row, name, get = _described(storage), storage["storage"], call.params.get
        enabled = has_storage(call.world, name, call.host.name)
        wanted = get("storage", name) == name and get("content", "") in row["content"]
        if wanted and (enabled or not get("enabled")):
            size = _SIZE if enabled and name not in call.host.inactive else 0
            state = {"enabled": int(enabled), "active": int(size > 0)}
            space = {"total": size, "used": size // 4, "avail": size * 3 // 4}
            share = {"used_fraction": 0.25} if size else {}
            rows.append({**row, "type": storage.get("type", "dir"), **state, **space, **share})
    return rows


def _content(call: Call) -> list[Row]:
    """Only snippets are listed, and those only to who may allocate on the storage."""
    name, node = call.params["storage"], call.host.name
    path = f"/storage/{name}"
    if not any(call.who.may(f"Datastore.{one}", path) for one in ("Audit", "AllocateSpace")):
        needs = "Datastore.Audit|Datastore.AllocateSpace"
        raise Refusal(f"Permission check failed ({path}, {needs})", 403)
    if fault := storage_fault(call.world, name, node):
        raise Refusal(fault)
    wanted = call.params.get("content", "snippets") == "snippets"
    if not (wanted and call.who.may("Datastore.Allocate", path)):
        return []
    return [
        {"volid": volid, "content": "snippets", "format": "snippet", "size": 300}
        for volid in snippets.on(call.world, name, node)
    ]


def _jobs(call: Call) -> list[Row]:
    jobs = call.world.replication
    return [job.config for job in jobs if call.who.may("VM.Audit", f"/vms/{job.config['guest']}")]


def _job_states(call: Call) -> list[Row]:
    return [
        {**job.config, **replication.state(call.world, job), "vmtype": guest.spec.type}
        for job in call.world.replication
        if (guest := call.world.guest_by_id(job.config["guest"])) and guest.node == call.host.name
        if call.params.get("guest") in (None, guest.spec.vmid)
        and call.who.may("VM.Audit", f"/vms/{guest.spec.vmid}")
    ]


_FILTER = {"content": TEXT, "enabled": FLAG, "format": FLAG, "storage": TEXT, "target": NODE}
_CONTENT = {"content": TEXT, "vmid": VMID}
ROUTES = [
    Route("GET /storage", _index, params={"type": TEXT}),
    Route("GET /nodes/{node}/storage", _on_node, params=_FILTER),
    Route("GET /nodes/{node}/storage/{storage}/content", _content, params=_CONTENT),
    Route("GET /cluster/replication", _jobs),
    Route("GET /nodes/{node}/replication", _job_states, params={"guest": VMID}),
]
