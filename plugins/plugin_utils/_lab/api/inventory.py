"""The cluster's nodes and guests, as lists."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import Any

from ....module_utils._model.cluster import Row
from ..certificates import fingerprint
from ..cluster import broadcast
from ..cluster.files import without_none
from ..cluster.healthy import GIB
from ..cluster.world import Host, Machine, cpu_fraction
from .guest_status import guest_figures, marks
from .parameters import TEXT, VMID, invalid, one_of
from .routing import Call, Route
from .storage import storage_resources

NODE_DISK = {"disk": 10 * GIB, "maxdisk": 100 * GIB}


def _node_row(call: Call, host: Host) -> dict[str, Any]:
    world, name = call.world, host.name
    online, time = name in world.seen_from(call.host), broadcast.of_node(world, host, call.host)
    row: dict[str, Any] = {"id": f"node/{name}", "type": "node", "node": name}
    row["status"] = ("online" if time else "unknown") if online else "offline"
    if time:
        row["level"] = ""
    if time and call.who.may("Sys.Audit", f"/nodes/{name}"):
        row.update(maxcpu=host.maxcpu, maxmem=host.maxmem, maxdisk=NODE_DISK["maxdisk"])
        if online:
            cores, memory = host.timeline.at(time) or (0, 0)
            row.update(NODE_DISK, cpu=cpu_fraction(host, cores), mem=round(memory))
            row["uptime"] = time - host.heard_boot
    return row


def _nodes(call: Call) -> list[Row]:
    pin = {"ssl_fingerprint": fingerprint(call.lab.certificates.served.server)}
    return [{**_node_row(call, host), **pin} for host in call.world.hosts.values()]


def _node_resources(call: Call) -> Iterator[Row]:
    for name, host in call.world.hosts.items():
        state = without_none({"hastate": call.stack.status.node_status.get(name)})
        yield {**_node_row(call, host), "cgroup-mode": 2, **state}


def _reported(call: Call, guest: Machine) -> dict[str, Any]:
    """Without a report there is not even a name."""
    report = broadcast.of_guest(call.world, guest, call.host)
    if report is None:
        return {"status": "unknown"}
    listing, time = report
    spec, row = listing.spec, guest_figures(guest, listing.started, time)
    row.update(status=listing.status, name=spec.name, template=int(spec.template))
    row.update(maxcpu=guest.maxcpu, maxmem=spec.maxmem)
    return {**row, "memhost": 0} if spec.is_container else row


def _guest_resources(call: Call) -> Iterator[Row]:
    world, services = call.world, call.stack.status.services
    for sid, guest in world.guests.items():
        spec = guest.spec
        if not call.who.may("VM.Audit", f"/vms/{spec.vmid}"):
            continue
        row = {**_reported(call, guest), **marks(guest)}
        row.update(id=f"{spec.type}/{spec.vmid}", type=spec.type, vmid=spec.vmid, node=guest.node)
        if spec.pool and call.who.may("Pool.Audit", f"/pool/{spec.pool}"):
            row["pool"] = spec.pool
        if sid in services:
            row["hastate"] = services[sid].state
        elif sid in world.files.resources.rows:
            row["hastate"] = world.files.resources.parsed[sid].state
        yield row


def _network_resources(call: Call) -> Iterator[Row]:
    zone = {"type": "network", "network-type": "zone", "network": "localnetwork", "status": "ok"}
    if call.who.may("SDN.Audit", "/sdn/zones/localnetwork"):
        for node in call.world.hosts:
            yield {**zone, "id": f"network/{node}/zone/localnetwork", "node": node}


def _pool_resources(call: Call) -> Iterator[Row]:
    running: dict[str | None, list[Row]] = {pool: [] for pool in _pool_names(call)}
    for guest in call.world.guests.values():
        if guest.spec.pool in running and (row := _reported(call, guest)).get("uptime"):
            running[guest.spec.pool].append(row)
    for pool, rows in running.items():
        sums = {key: sum(row[key] for row in rows) for key in ("mem", "maxmem", "maxcpu") if rows}
        if rows:
            sums["cpu"] = sum(row["cpu"] * row["maxcpu"] for row in rows) / (sums["maxcpu"] or 1)
            sums["uptime"] = max(row["uptime"] for row in rows)
        yield {"id": f"/pool/{pool}", "type": "pool", "pool": pool, **sums}


def _pool_names(call: Call) -> list[str]:
    pools = {guest.spec.pool for guest in call.world.guests.values() if guest.spec.pool}
    pools.update(call.lab.access.file.pools)
    return sorted(pool for pool in pools if call.who.may("Pool.Audit", f"/pool/{pool}"))


def _resources(call: Call) -> list[Row]:
    kinds = {"vm": _guest_resources, "node": _node_resources, "storage": storage_resources}
    if wanted := call.params.get("type"):
        return list(kinds[wanted](call)) if wanted in kinds else []
    every = _pool_resources, *kinds.values(), _network_resources
    return [row for rows in every for row in rows(call)]


def _next_id(call: Call) -> str:
    """It reserves nothing."""
    world, asked = call.world, call.params.get("vmid")
    if asked and world.guest_by_id(asked):
        raise invalid({"vmid": f"VM {asked} already exists"})
    lowest = asked or int(world.options.get("next-id", {}).get("lower", 100))
    return str(next(vmid for vmid in count(lowest) if not world.guest_by_id(vmid)))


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
    Route("GET /cluster/nextid", _next_id, params={"vmid": VMID}),
    Route("GET /cluster/status", _status, "Sys.Audit"),
    Route("GET /pools", _pools, params={"poolid": TEXT, "type": one_of("qemu", "lxc", "storage")}),
]
