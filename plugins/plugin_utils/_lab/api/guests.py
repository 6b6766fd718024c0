"""One guest: its configuration, snapshots and power."""

from __future__ import annotations

from functools import partial

from ....module_utils._model.cluster import Row
from ..cluster import guests
from ..cluster.files import digest_of, without_none
from ..cluster.volumes import snapshots
from ..cluster.world import Refusal
from .guest_status import marks
from .parameters import CONFIG_ID, COUNT, FLAG
from .resources import check_not_in_error
from .routing import Call, Route

_PAUSED = ("paused", "prelaunch", "suspended")


def _config(kind: str, call: Call) -> Row:
    guest, snapshot = call.guest(kind), call.params.get("snapshot")
    spec = guest.spec
    config = {
        **{key: value for key, value in guest.config.items() if key != "lock"},
        "hostname" if spec.is_container else "name": spec.name,
        "template": 1 if spec.template else None,
        **marks(guest),
    }
    if snapshot and snapshot not in snapshots(guest):
        raise Refusal(f"snapshot '{snapshot}' does not exist")
    shown = snapshots(guest)[snapshot] if snapshot else without_none(config)
    return {**shown, "digest": digest_of(config)}


def _snapshots(kind: str, call: Call) -> list[Row]:
    guest = call.guest(kind)
    here = {"name": "current", "description": "You are here!", "running": int(guest.running)}
    return [
        *(
            {"name": name, "description": "", "snaptime": call.world.began}
            for name in snapshots(guest)
        ),
        without_none({**here, "parent": guest.config.get("parent")}),
    ]


def _switch(kind: str, action: str, call: Call) -> str:
    world, guest = call.world, call.guest(kind)
    sid, vmid = guest.spec.sid, guest.spec.vmid
    if action == "shutdown" and guest.status in _PAUSED and not call.params.get("forceStop"):
        raise Refusal("VM is paused - cannot shutdown")
    if call.stack.manages(sid):
        check_not_in_error(call, sid)
        with call.locked():
            world.files.request_state(sid, "started" if action == "start" else "stopped")
        name = "hastart" if action == "start" else "hastop"
        return world.end_task(world.start_task(guest.node, name, vmid, call.who.name)).upid
    noun = "CT" if kind == "lxc" else "VM"
    if action == "start":
        call.need_quorum()
        if guest.in_service:
            raise Refusal(f"{noun} {vmid} already running")
    elif kind == "lxc" and not guest.running:
        raise Refusal(f"CT {vmid} not running")
    if call.params.get("forceStop") and guest.status != "running":
        action = "stop"
    return guests.switch_soon(world, guest, action, call.who.name).upid


def _roll_back(kind: str, call: Call) -> str:
    """A guest is stopped in each of its snapshots."""
    guest, name = call.guest(kind), call.params["snapname"]
    if name in snapshots(guest):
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
        Route(f"GET {path}/snapshot", partial(_snapshots, kind), "VM.Audit"),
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
