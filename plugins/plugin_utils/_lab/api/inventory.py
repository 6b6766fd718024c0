"""The cluster's nodes and guests, as lists."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils._model.cluster import Row
from ..certificates import fingerprint
from ..cluster.files import without_none
from ..cluster.healthy import GIB
from ..cluster.obstacles import has_storage
from ..cluster.world import Host, Machine, World, cpu_fraction
from .parameters import TEXT, one_of
from .routing import Call, Route

NODE_DISK = {"disk": 10 * GIB, "maxdisk": 100 * GIB}
STORAGE_SIZE = 4096 * GIB


def guest_figures(world: World, guest: Machine) -> dict[str, Any]:
    cores, memory = world.usage(guest)
    spec = guest.spec
    return {
        **dict.fromkeys(("disk", "diskread", "diskwrite", "netin", "netout"), 0),
        **without_none({"tags": ";".join(spec.tags) or None, "lock": guest.lock}),
        "vmid": spec.vmid,
        "name": spec.name,
        "template": int(spec.template),
        "status": "running" if guest.running else "stopped",
        "uptime": 0 if guest.started is None else world.now - guest.started,
        "cpu": cpu_fraction(guest, cores) if guest.running else 0,
        "mem": round(memory),
        "memhost": 0 if spec.is_container else round(memory),
        "maxmem": guest.maxmem,
        "maxdisk": 32 * GIB,
    }


def _node_row(call: Call, host: Host) -> dict[str, Any]:
    world, name = call.world, host.name
    online = name in world.seen_from(call.host)
    row: dict[str, Any] = {"id": f"node/{name}", "type": "node", "node": name, "level": ""}
    row["status"] = "online" if online else "offline"
    if call.who.may("Sys.Audit", f"/nodes/{name}"):
        row.update(maxcpu=host.maxcpu, maxmem=host.maxmem, maxdisk=NODE_DISK["maxdisk"])
        if online:
            cores, memory = world.usage(host)
            row.update(NODE_DISK, cpu=cpu_fraction(host, cores), mem=round(memory))
            row["uptime"] = world.now - host.booted
    return row


def _nodes(call: Call) -> list[Row]:
    pin = {"ssl_fingerprint": fingerprint(call.lab.certificates.served.server)}
    return [{**_node_row(call, host), **pin} for host in call.world.hosts.values()]


def _node_resources(call: Call) -> Iterator[Row]:
    for name, host in call.world.hosts.items():
        state = without_none({"hastate": call.stack.status.node_status.get(name)})
        yield {**_node_row(call, host), "cgroup-mode": 2, **state}


def _guest_resources(call: Call) -> Iterator[Row]:
    world, services, seen = call.world, call.stack.status.services, call.world.seen_from(call.host)
    for sid, guest in world.guests.items():
        if not call.who.may_on_guest("VM.Audit", guest):
            continue
        spec = guest.spec
        row = {**guest_figures(world, guest), "maxcpu": guest.maxcpu}
        if guest.node not in seen:
            lasting = ("vmid", "name", "template", "tags", "lock", "maxcpu", "maxmem", "maxdisk")
            row = {**{key: row[key] for key in lasting if key in row}, "status": "unknown"}
        row.update(id=f"{spec.type}/{spec.vmid}", type=spec.type, node=guest.node)
        if spec.pool and call.who.may("Pool.Audit", f"/pool/{spec.pool}"):
            row["pool"] = spec.pool
        if sid in services:
            row["hastate"] = services[sid].state
        elif sid in world.files.resources.rows:
            row["hastate"] = world.files.resources.parsed[sid].state
        yield row


def _storage_resources(call: Call) -> Iterator[Row]:
    world = call.world
    for storage in visible_storage(call):
        name = storage["storage"]
        for node in (node for node in world.hosts if has_storage(world, name, node)):
            yield {
                "id": f"storage/{node}/{name}",
                "type": "storage",
                "node": node,
                "storage": name,
                "plugintype": storage.get("type", "dir"),
                "disk": STORAGE_SIZE // 4,
                "maxdisk": STORAGE_SIZE,
                "content": storage.get("content", "images"),
                "shared": storage.get("shared", 0),
                "status": "available" if node in world.seen_from(call.host) else "unknown",
            }


def visible_storage(call: Call) -> list[Row]:
    rows = call.world.origin.storage or ()
    return [row for row in rows if call.who.may("Datastore.Audit", f"/storage/{row['storage']}")]


def _pool_names(call: Call) -> list[str]:
    pools = {guest.spec.pool for guest in call.world.guests.values() if guest.spec.pool}
    return sorted(pool for pool in pools if call.who.may("Pool.Audit", f"/pool/{pool}"))


def _resources(call: Call) -> list[Row]:
    kinds = {"vm": _guest_resources, "node": _node_resources, "storage": _storage_resources}
    if wanted := call.params.get("type"):
        return list(kinds[wanted](call)) if wanted in kinds else []
    pools = [{"id": f"/pool/{pool}", "type": "pool", "pool": pool} for pool in _pool_names(call)]
    return [*pools, *(row for rows in kinds.values() for row in rows(call))]


def _pools(call: Call) -> list[Row]:
    wanted, kind = call.params.get("poolid"), call.params.get("type")
    if not wanted:
        return [{"poolid": pool} for pool in _pool_names(call)]
    rows = _guest_resources(call)
    members = [row for row in rows if row.get("pool") == wanted and kind in (None, row["type"])]
    return [{"poolid": wanted, "members": members}] if wanted in _pool_names(call) else []


def _status(call: Call) -> list[Row]:
    world, size = call.world, len(call.world.hosts)
    cluster = {"id": "cluster", "type": "cluster", "name": world.origin.name, "nodes": size}
    return [
        {**cluster, "version": size, "quorate": int(call.host.name in world.quorate)},
        *(
            {
                "id": f"node/{name}",
                "type": "node",
                "name": name,
                "level": "",
                "nodeid": host.number,
                "ip": host.spec.ip,
                "local": int(host is call.host),
                "online": int(name in world.seen_from(call.host)),
            }
            for name, host in world.hosts.items()
        ),
    ]


_KINDS = {"type": one_of("vm", "storage", "node", "sdn")}
ROUTES = [
    Route("GET /nodes", _nodes),
    Route("GET /cluster/resources", _resources, params=_KINDS),
    Route("GET /cluster/status", _status, "Sys.Audit"),
    Route("GET /pools", _pools, params={"poolid": TEXT, "type": one_of("qemu", "lxc", "storage")}),
]
