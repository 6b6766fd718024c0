"""A guest's volumes, and what they do to a move or a start."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ....module_utils._model.cluster import Row
from ....module_utils._model.config import is_true
from ....module_utils._model.snapshot import split_list
from . import replication
from .guest_config import properties
from .world import Machine, World

_DRIVE = re.compile(r"(ide|sata|scsi|virtio|efidisk|tpmstate|unused|mp)\d+|rootfs|cdrom|vmstate")
_CLONE = re.compile(r"[:/]base(vol)?-\d+-[^/]+/")
_SENDS_SNAPSHOTS = ("zfspool", "btrfs")


class Volume(NamedTuple):
    key: str
    volid: str
    storage: str | None  # None for a path on the node, or its CD drive
    kind: str | None  # the storage's type
    shared: bool
    cdrom: bool
    cloud_init: bool
    replicable: bool

    @property
    def in_use(self) -> bool:
        return not self.key.startswith("unused")


def volumes(world: World, config: Row) -> Iterator[Volume]:
    for key in filter(_DRIVE.fullmatch, config):
        drive = properties(config[key])
        volid = drive.get("") or drive.get("file") or drive.get("volume") or "none"
        if volid != "none":
            storage = None if volid.startswith("/") or ":" not in volid else volid.split(":")[0]
            row = storage_row(world, storage)
            yield Volume(
                key,
                volid,
                storage,
                row.get("type"),
                shared=is_true(row.get("shared") if storage else drive.get("shared")),
                cdrom=key == "cdrom" or drive.get("media") == "cdrom",
                cloud_init=bool(re.search(r"[:/](vm-\d+-)?cloudinit(\.\w+)?$", volid)),
                replicable=row.get("type") == "zfspool" and is_true(drive.get("replicate", 1)),
            )


def snapshots(guest: Machine) -> Mapping[str, Row]:
    """Where only the last one's name is known, it has the guest's present volumes."""
    if guest.spec.snapshots is not None or "parent" not in guest.config:
        return guest.spec.snapshots or {}
    config = {key: value for key, value in guest.config.items() if key != "parent"}
    return {str(guest.config["parent"]): config}


def storage_row(world: World, name: str | None) -> Row:
    return next((row for row in world.origin.storage or () if row["storage"] == name), {})


def has_storage(world: World, storage: str, node: str) -> bool:
    row = storage_row(world, storage)
    return not is_true(row.get("disable")) and node in (split_list(row.get("nodes")) or [node])


def missing_storages(world: World, guest: Machine, node: str) -> list[str]:
    used = {volume.storage for volume in volumes(world, guest.config) if volume.storage}
    return sorted(storage for storage in used if not has_storage(world, storage, node))


def storage_fault(world: World, storage: str, node: str) -> str | None:
    if not has_storage(world, storage, node):
        return f"storage '{storage}' is not available on node '{node}'"
    return f"storage '{storage}' is not online" if storage in world.hosts[node].inactive else None


def move_fault(world: World, guest: Machine, target: str) -> str | None:
    if (job := replication.jobs_of(world, guest).get(target)) and job.config.get("remove_job"):
        return "refusing to migrate a guest whose replication job is marked for removal"
    present = list(volumes(world, guest.config))
    earlier = [one for config in snapshots(guest).values() for one in volumes(world, config)]
    if guest.spec.is_container:
        earlier = [one for one in earlier if one.storage]
    in_snapshots = {volume.volid for volume in earlier}
    for volume in [*present, *earlier]:
        if volume.storage and not has_storage(world, volume.storage, target):
            return storage_fault(world, volume.storage, target)
        if not volume.shared and (
            fault := _copy_fault(world, guest, volume, target, volume.volid in in_snapshots)
        ):
            return f"can't migrate local volume '{volume.volid}' ({volume.key}): {fault}"
    for volume in present:
        # An offline move leaves a shared volume alone.
        opened = not volume.shared or (guest.running and volume.in_use)
        for node in (guest.node, target) if opened else ():
            if volume.storage in world.hosts[node].inactive:
                return storage_fault(world, volume.storage, node)
    return None


def _copy_fault(
    world: World, guest: Machine, volume: Volume, target: str, in_snapshot: bool
) -> str | None:
    if volume.cloud_init:
        return "already exists" if target in guest.leftovers else None
    if volume.cdrom or volume.storage is None:
        return "it is tied to the node"
    if not _owns(guest, volume):
        return "owned by other guest"
    if _CLONE.search(volume.volid):
        return "it is a linked clone"
    if not in_snapshot:
        return None
    if guest.running:
        moves = volume.replicable and target in replication.jobs_of(world, guest)
    else:
        moves = volume.kind in _SENDS_SNAPSHOTS or volume.volid.endswith(".qcow2")
    return None if moves else "a snapshot exists that cannot be migrated"


def _owns(guest: Machine, volume: Volume) -> bool:
    *folders, name = volume.volid.partition(":")[2].split("/")
    owners = [*filter(str.isdecimal, folders[-1:]), *re.findall(r"^[a-z]+-(\d+)-", name)]
    return owners[:1] in ([], [str(guest.spec.vmid)])


def start_fault(world: World, guest: Machine) -> str | None:
    node = guest.node
    for volume in volumes(world, guest.config):
        if not volume.in_use:
            continue
        mounted = mounted_at(world, volume.volid)
        if (name := volume.storage or mounted) and (fault := storage_fault(world, name, node)):
            return fault
        sent = volume.replicable and _owns(guest, volume)
        copied = sent and replication.has_copy(world, guest, node)
        if not (node == guest.disks_on or volume.shared or mounted or volume.cloud_init or copied):
            return f"volume '{volume.volid}' does not exist"
    return None


def mounted_at(world: World, path: str) -> str | None:
    """The shared storage below whose mount point the path lies."""
    for row in world.origin.storage or ():
        mount_point = str(row.get("path") or f"/mnt/pve/{row['storage']}").rstrip("/")
        if is_true(row.get("shared")) and f"{path}/".startswith(f"{mount_point}/"):
            return str(row["storage"])
    return None


def take_over(world: World, guest: Machine) -> None:
    """It has started on a node that its disks were not moved to."""
    if any(one.cloud_init and not one.shared for one in volumes(world, guest.config)):
        guest.leftovers = (guest.leftovers | {guest.disks_on}) - {guest.node}
    replication.follow(world, guest, guest.node)
