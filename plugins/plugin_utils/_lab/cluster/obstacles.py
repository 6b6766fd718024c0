"""Why a guest fails to move or to start. HA checks none of this before it tries."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ....module_utils._model.cluster import Row
from ....module_utils._model.config import is_true
from ....module_utils._model.snapshot import split_list
from .healthy import bridges_of
from .world import Machine, World

_DRIVE = re.compile(r"(ide|sata|scsi|virtio|efidisk|tpmstate|unused|mp)\d+|rootfs")
_DEVICE = re.compile(r"(hostpci|usb|serial|parallel|virtiofs)\d+|ivshmem|amd-sev|intel-tdx")


class Volume(NamedTuple):
    key: str
    volid: str
    storage: str | None  # None for a path on the node
    shared: bool
    cdrom: bool


def properties(text: object) -> dict[str, str]:
    """`local:disk,size=8G` as a mapping; the value without a key is under ""."""
    items = (item.partition("=") for item in str(text).split(","))
    return dict((key, value) if mark else ("", key) for key, mark, value in items)


def volumes(world: World, guest: Machine) -> Iterator[Volume]:
    for key, value in guest.config.items():
        drive = properties(value)
        volid = drive.get("") or drive.get("file") or drive.get("volume") or "none"
        if _DRIVE.fullmatch(key) and volid != "none" and "cloudinit" not in volid:
            storage = None if volid.startswith("/") or ":" not in volid else volid.split(":")[0]
            shared = is_true(drive.get("shared")) or is_true(_storage(world, storage).get("shared"))
            yield Volume(key, volid, storage, shared, drive.get("media") == "cdrom")


def devices(guest: Machine) -> dict[str, str | None]:
    """The node's hardware that the guest uses: its key, and the mapping if there is one."""
    found = {}
    for key, value in guest.config.items():
        device = properties(value)
        virtual = device.get("", device.get("host", "")).lower() in ("spice", "socket")
        if _DEVICE.fullmatch(key) and not virtual:
            folder = device.get("dirid", device.get("")) if key.startswith("virtiofs") else None
            found[key] = device.get("mapping", folder)
    return found


def has_storage(world: World, storage: str, node: str) -> bool:
    row = _storage(world, storage)
    return not is_true(row.get("disable")) and node in (split_list(row.get("nodes")) or [node])


def missing_storages(world: World, guest: Machine, node: str) -> list[str]:
    used = {volume.storage for volume in volumes(world, guest) if volume.storage}
    return sorted(storage for storage in used if not has_storage(world, storage, node))


def missing_mappings(world: World, guest: Machine, node: str) -> list[str]:
    return [
        key
        for key, name in devices(guest).items()
        if name and not any(properties(e).get("node") == node for e in _entries(world, name, node))
    ]


def bridges_on(world: World, node: str) -> set[str]:
    spec = world.hosts[node].spec
    rows = (row for row in spec.network or () if row.get("type") in ("bridge", "OVSBridge", "vnet"))
    return {row["iface"] for row in rows} if spec.bridges is None else set(spec.bridges)


def move_obstacle(world: World, guest: Machine, target: str) -> str | None:
    if guest.lock:
        return f"{'CT' if guest.spec.is_container else 'VM'} is locked ({guest.lock})"
    if missing := missing_storages(world, guest, target):
        return f"storage '{missing[0]}' is not available on node '{target}'"
    for volume in volumes(world, guest):
        if not volume.shared and (volume.cdrom or volume.storage is None):
            return f"can't migrate local volume '{volume.volid}' ({volume.key})"
    if not guest.running:
        return None
    fixed = [
        key
        for key, name in devices(guest).items()
        if not (name and is_true(_mapping(world, name).get("live-migration-capable")))
    ]
    if fixed:
        return f"can't migrate running VM which uses local devices: {', '.join(fixed)}"
    return _lacking(world, guest, target)


def start_obstacle(world: World, guest: Machine) -> str | None:
    node, sid = guest.node, guest.spec.sid
    if world.suffers("start-fails", sid):
        return "start failed: exit code 1"
    if guest.spec.template:
        return "you can't start a vm if it's a template"
    if node != guest.spec.node and (raw := [k for k, name in devices(guest).items() if not name]):
        return f"no device found for {raw[0]}"
    replicas = world.origin.replication or ()
    copied = any(
        str(j.get("guest")) == str(guest.spec.vmid) and j.get("target") == node for j in replicas
    )
    if node != guest.disks_on and not copied:
        for volume in volumes(world, guest):
            if not volume.shared and not volume.key.startswith("unused"):
                return f"volume '{volume.volid}' does not exist"
    return None if node == guest.spec.node else _lacking(world, guest, node)


def _lacking(world: World, guest: Machine, node: str) -> str | None:
    if missing := missing_storages(world, guest, node):
        return f"storage '{missing[0]}' is not available on node '{node}'"
    if missing := missing_mappings(world, guest, node):
        return f"no device mapping found for {missing[0]} on node '{node}'"
    # A bridge that its first node lacks too is a gap in the snapshot, not in the cluster.
    needed = bridges_of(guest.spec) & bridges_on(world, guest.spec.node)
    if missing := sorted(needed - bridges_on(world, node)):
        return f"bridge '{missing[0]}' does not exist"
    return None


def _storage(world: World, name: str | None) -> Row:
    return next((row for row in world.origin.storage or () if row["storage"] == name), {})


def _mapping(world: World, name: str) -> Row:
    rows = (row for kind in (world.origin.mappings or {}).values() for row in kind)
    return next((row for row in rows if row.get("id") == name), {})


def _entries(world: World, name: str, node: str) -> list[str]:
    """A mapping that the snapshot does not list is taken to be on every node."""
    return list(_mapping(world, name).get("map", [f"node={node}"]))
