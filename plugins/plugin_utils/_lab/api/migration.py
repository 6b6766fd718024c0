"""A guest's own migrate endpoint, and what it says beforehand."""

from __future__ import annotations

from functools import partial
from typing import Any

from ....module_utils._model.cluster import Row
from ..cluster import devices, guests, obstacles, replication, volumes
from ..cluster.healthy import GIB
from ..cluster.records import ROOT
from ..cluster.world import Machine, Refusal
from .parameters import AMOUNT, CIDR, COUNT, FLAG, NODE, TEXT, invalid, one_of, required
from .routing import Call, Route


def _unlocked(call: Call, kind: str) -> Machine:
    guest = call.guest(kind)
    if fault := obstacles.lock_fault(guest):
        raise Refusal(fault)
    return guest


def _reasons_by_node(call: Call, guest: Machine) -> dict[str, Row]:
    """By other node, whether it is up or not."""
    world, sid, found = call.world, guest.spec.sid, {}
    for node in world.hosts.keys() - {guest.node}:
        reasons: dict[str, Any] = {}
        if call.stack.manages(sid):
            reasons["blocking-ha-resources"] = call.stack.view.blockers(sid, node)
        if not guest.spec.is_container:
            reasons["unavailable_storages"] = volumes.missing_storages(world, guest, node)
            reasons["unavailable-resources"] = devices.missing_mappings(world, guest, node)
        found[node] = {key: value for key, value in reasons.items() if value}
    return dict(sorted(found.items()))


def _preconditions(kind: str, call: Call) -> Row:
    guest = _unlocked(call, kind)
    by_node = _reasons_by_node(call, guest)
    used = {device.key: device.mapping for device in devices.devices(guest)}
    allowed = [node for node, reasons in by_node.items() if not reasons]
    row: dict[str, Any] = {"running": int(guest.running)}
    if partners := call.stack.view.partners(guest.spec.sid):
        row["dependent-ha-resources"] = partners
    if kind == "lxc":
        return {**row, "allowed-nodes": allowed, "not-allowed-nodes": by_node}
    return {
        **row,
        "allowed_nodes": allowed,
        "not_allowed_nodes": by_node,
        "has-dbus-vmstate": 1,
        "local_disks": [
            {
                "volid": v.volid,
                "size": 32 * GIB,
                "cdrom": int(v.cdrom),
                "is_unused": int("unused" in v.key),
            }
            for v in volumes.volumes(call.world, guest.config)
            if not v.shared
        ],
        "local_resources": [key for key, name in used.items() if not name],
        "mapped-resources": [key for key, name in used.items() if name],
        "mapped-resource-info": {key: {"name": name} for key, name in used.items() if name},
    }


def _migrate(kind: str, call: Call) -> str:
    world, target, user = call.world, call.params["target"], call.who.name
    if target == call.host.name:
        raise invalid({"target": "target is local node."})
    call.need_quorum()
    if target not in world.hosts:
        raise Refusal(f"no such cluster node '{target}'")
    if call.params.get("force") and user != ROOT:
        raise invalid({"force": "Only root may use this option."})
    guest = _unlocked(call, kind)
    if guest.running and not (call.params.get("online") or call.params.get("restart")):
        option = (
            "container without --online or --restart" if kind == "lxc" else "VM without --online"
        )
        raise Refusal(f"can't migrate running {option}")
    if guest.running and kind == "qemu" and not call.params.get("force"):
        _check_replicated_to(call, guest, target)
    if refusal := obstacles.move_refusal(world, guest, target):
        raise Refusal(refusal)
    if call.stack.manages(guest.spec.sid):
        return _through_ha(call, guest, target)
    if failure := _cannot_be_live(call, guest):
        task = world.start_task(guest.node, guest.task_type("migrate"), guest.spec.vmid, user)
        return world.end_task(task, failure).upid
    restarts = guest.running and kind == "lxc"
    if restarts:
        guests.set_power(world, guest, False)

    def done(_moved: bool) -> None:
        if restarts and guest.node in world.quorate:
            guests.switch(world, guest, "start")

    return guests.migrate(
        world, guest, target, done, user, force=bool(call.params.get("force"))
    ).upid


def _check_replicated_to(call: Call, guest: Machine, target: str) -> None:
    jobs = replication.jobs_of(call.world, guest)
    if jobs and target not in jobs:
        raise Refusal(
            f"Cannot live-migrate replicated VM to node '{target}' - not a replication target."
            " Use 'force' to override."
        )


def _cannot_be_live(call: Call, guest: Machine) -> str | None:
    if not guest.running:
        return None
    if guest.spec.is_container:
        return None if call.params.get("restart") else "lxc live migration is not implemented"
    disks = volumes.volumes(call.world, guest.config)
    local = any(not (disk.shared or disk.cdrom) and disk.in_use for disk in disks)
    if local and not call.params.get("with-local-disks"):
        return "can't live migrate attached local disks without with-local-disks option"
    return None


def _through_ha(call: Call, guest: Machine, target: str) -> str:
    """The task's success means only that the request is queued."""
    world, sid = call.world, guest.spec.sid
    task = world.start_task(guest.node, "hamigrate", guest.spec.vmid, call.who.name)
    call.stack.queue("migrate", sid, target)
    refused = f"command 'ha-manager migrate {sid} {target}' failed: exit code 2"
    return world.end_task(task, refused if call.stack.view.blockers(sid, target) else None).upid


_MOVE = {"target": required(NODE), "online": FLAG, "bwlimit": AMOUNT}
_PARAMETERS = {
    "qemu": {
        **dict.fromkeys(("force", "with-local-disks", "with-conntrack-state"), FLAG),
        "migration_network": CIDR,
        "migration_type": one_of("secure", "insecure"),
        "targetstorage": TEXT,
    },
    "lxc": {"restart": FLAG, "target-storage": TEXT, "timeout": COUNT},
}
ROUTES = [
    Route(
        f"{method} /nodes/{{node}}/{kind}/{{vmid}}/migrate", partial(run, kind), "VM.Migrate", keys
    )
    for kind, own in _PARAMETERS.items()
    for method, run, keys in (
        ("GET", _preconditions, {"target": NODE}),
        ("POST", _migrate, {**_MOVE, **own}),
    )
]
