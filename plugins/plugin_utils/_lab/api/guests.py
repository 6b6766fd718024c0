"""One guest: its configuration, status and power."""

from __future__ import annotations

import hashlib
from functools import partial

from ....module_utils._model.cluster import Row
from ..cluster import guests
from ..cluster.files import without_none
from ..cluster.obstacles import volumes
from ..cluster.world import Machine, Refusal, World, cpu_fraction
from .inventory import guest_figures
from .parameters import CONFIG_ID, COUNT, FLAG
from .resources import check_not_in_error
from .routing import Call, Route

_OPERATIONS_PER_SECOND = 40


def _config(kind: str, call: Call) -> Row:
    guest = call.guest(kind)
    spec = guest.spec
    config = {
        **guest.config,
        "hostname" if spec.is_container else "name": spec.name,
        "tags": ";".join(spec.tags) or None,
        "template": 1 if spec.template else None,
        "lock": guest.lock,
    }
    digest = hashlib.sha1(repr(config).encode(), usedforsecurity=False).hexdigest()
    return {**without_none(config), "digest": digest}


def _status(kind: str, call: Call) -> Row:
    guest = call.guest(kind)
    service = call.stack.status.services.get(guest.spec.sid)
    row = {**guest_figures(call.world, guest), "cpus": guest.maxcpu}
    row["ha"] = {"managed": 1, "state": service.state} if service else {"managed": 0}
    if kind == "qemu":
        row["qmpstatus"] = row["status"]
        if guest.running:
            row["blockstat"] = _disk_counters(call.world, guest)
    return row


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
    return {volume.key: counters for volume in volumes(world, guest) if not volume.cdrom}


def _switch(kind: str, action: str, call: Call) -> str:
    world, guest = call.world, call.guest(kind)
    sid, vmid = guest.spec.sid, guest.spec.vmid
    if call.stack.manages(sid):
        check_not_in_error(call, sid)
        with call.locked():
            world.files.request_state(sid, "started" if action == "start" else "stopped")
        name = "hastart" if action == "start" else "hastop"
        return world.end_task(world.start_task(guest.node, name, vmid, call.who.name)).upid
    noun = "CT" if kind == "lxc" else "VM"
    if guest.lock:
        raise Refusal(f"{noun} is locked ({guest.lock})")
    if action == "start":
        call.need_quorum()
        if guest.running:
            raise Refusal(f"{noun} {vmid} already running")
    elif kind == "lxc" and not guest.running:
        raise Refusal(f"CT {vmid} not running")
    return guests.switch_soon(world, guest, action, call.who.name).upid


def _roll_back(kind: str, call: Call) -> str:
    """A guest has one snapshot, the `parent` in its configuration, and is stopped in it."""
    guest, name = call.guest(kind), call.params["snapname"]
    if guest.config.get("parent") == name:
        return guests.switch_soon(call.world, guest, "rollback", call.who.name).upid
    task = call.world.start_task(
        guest.node, guest.task_type("rollback"), guest.spec.vmid, call.who.name
    )
    return call.world.end_task(task, f"snapshot '{name}' does not exist").upid


_CONFIG = {"current": FLAG, "snapshot": CONFIG_ID}
_ACTIONS = {
    "start": {"timeout": COUNT},
    "stop": {"timeout": COUNT, "overrule-shutdown": FLAG},
    "shutdown": {"timeout": COUNT, "forceStop": FLAG},
}


def _routes(kind: str) -> list[Route]:
    path = f"/nodes/{{node}}/{kind}/{{vmid}}"
    return [
        Route(f"GET {path}/config", partial(_config, kind), "VM.Audit", _CONFIG),
        Route(f"GET {path}/status/current", partial(_status, kind), "VM.Audit"),
        Route(
            f"POST {path}/snapshot/{{snapname}}/rollback",
            partial(_roll_back, kind),
            "VM.Snapshot.Rollback",
        ),
        *(
            Route(f"POST {path}/status/{verb}", partial(_switch, kind, verb), "VM.PowerMgmt", keys)
            for verb, keys in _ACTIONS.items()
        ),
    ]


ROUTES = [*_routes("qemu"), *_routes("lxc")]
