"""A guest's live status, alone or in its node's list."""

from __future__ import annotations

from functools import partial
from typing import Any

from ....module_utils._model.cluster import Row
from ....module_utils._model.config import is_true
from ..cluster.files import without_none
from ..cluster.guest_config import MIB, properties
from ..cluster.releases import qemu_of
from ..cluster.volumes import volumes
from ..cluster.world import Machine, World, cpu_fraction
from .parameters import FLAG
from .routing import Call, Route

_OPERATIONS_PER_SECOND = 40
_FIRST_PID = 10_000


def guest_figures(guest: Machine, started: int | None, time: int) -> dict[str, Any]:
    cores, memory = guest.timeline.at(time) or (0, 0)
    running = started is not None
    return {
        **dict.fromkeys(("disk", "diskread", "diskwrite", "netin", "netout"), 0),
        "uptime": 0 if started is None else max(time - started, 0),
        "cpu": cpu_fraction(guest, cores) if running else 0,
        "mem": round(memory),
        "memhost": round(memory + guest.overhead) if running else 0,
        "maxdisk": guest.disk_size,
    }


def marks(guest: Machine) -> dict[str, Any]:
    return without_none({"tags": ";".join(guest.spec.tags) or None, "lock": guest.lock})


def _brief(world: World, guest: Machine) -> dict[str, Any]:
    spec = guest.spec
    row = {**guest_figures(guest, guest.started, world.now), **marks(guest)}
    row.update(vmid=spec.vmid, name=spec.name, cpus=guest.maxcpu, maxmem=guest.maxmem)
    row.update(
        status="running" if guest.running else "stopped", template=int(spec.template) or None
    )
    row["pid"] = _FIRST_PID + spec.vmid if guest.running else None
    if spec.is_container:
        row.update(type="lxc", swap=0, maxswap=int(guest.config.get("swap", 0)) * MIB)
    else:
        del row["diskread"], row["diskwrite"]
    return without_none(row)


def _full(world: World, guest: Machine) -> dict[str, Any]:
    row = _brief(world, guest)
    if guest.spec.is_container:
        return row
    row["qmpstatus"] = guest.status
    if guest.running:
        qemu, disks = qemu_of(world.hosts[guest.node].version), _disk_counters(world, guest)
        board = "q35" if "q35" in str(guest.config.get("machine")) else "i440fx"
        row.update({"running-qemu": f"{qemu}.2", "running-machine": f"pc-{board}-{qemu}"})
        row.update({"proxmox-support": {}, "blockstat": disks})
        row["diskread"] = sum(disk["rd_bytes"] for disk in disks.values())
        row["diskwrite"] = sum(disk["wr_bytes"] for disk in disks.values())
    return row


def _status(kind: str, call: Call) -> Row:
    guest = call.guest(kind)
    row, sid = _full(call.world, guest), guest.spec.sid
    resource, service = (
        call.world.files.resources.parsed.get(sid),
        call.stack.status.services.get(sid),
    )
    row["ha"] = {"managed": 0}
    if resource and resource.managed:
        state = service.state if service else resource.requested
        row["ha"] = without_none({"managed": 1, "state": state, "group": resource.group})
    agent = properties(guest.config.get("agent", 0))
    if is_true(agent.get("enabled", agent.get(""))):
        row["agent"] = 1
    return row


def _index(kind: str, call: Call) -> list[Row]:
    describe = _full if call.params.get("full") else _brief
    return [
        describe(call.world, guest)
        for guest in call.host.guests.values()
        if guest.spec.type == kind and call.who.may("VM.Audit", f"/vms/{guest.spec.vmid}")
    ]


def _disk_counters(world: World, guest: Machine) -> Row:
    """A steady stream of requests, whose latency was set by how busy its node was at the time.

    Like QEMU's, the counters begin again when the guest starts or moves.
    """
    host, since = world.hosts[guest.node], max(guest.started or 0, guest.arrived)
    seconds = world.now - since
    busy = cpu_fraction(host, (host.timeline.at(since) or (0, 0))[0])
    operations = seconds * _OPERATIONS_PER_SECOND
    counters = {}
    for way, nanoseconds in (("rd", 400_000), ("wr", 900_000)):
        counters[f"{way}_operations"], counters[f"{way}_bytes"] = operations, operations * 4096
        counters[f"{way}_total_time_ns"] = operations * round(nanoseconds * (1 + 2 * busy))
    disks = (volume.key for volume in volumes(world, guest.config) if not volume.cdrom)
    return {key: counters for key in disks if not key.startswith(("efidisk", "tpmstate", "unused"))}


ROUTES = [
    Route("GET /nodes/{node}/qemu", partial(_index, "qemu"), params={"full": FLAG}),
    Route("GET /nodes/{node}/lxc", partial(_index, "lxc")),
    Route("GET /nodes/{node}/qemu/{vmid}/status/current", partial(_status, "qemu"), "VM.Audit"),
    Route("GET /nodes/{node}/lxc/{vmid}/status/current", partial(_status, "lxc"), "VM.Audit"),
]
