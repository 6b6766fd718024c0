"""What a guest's volumes, snapshots and snippets mean for where it can go."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..._model.config import is_true
from ..._model.phrases import listing
from .facilities import Storage, properties
from .limit import Limit, Line
from .needs import is_cloud_init, snippets_of

_LINKED_CLONE = re.compile(r"base(vol)?-\d+-[^/]+/")
_OWNER = re.compile(r"[:/](?:(\d+)/|(?:vm|subvol|base|basevol)-(\d+)-)[^/]+$")
_SIZE = re.compile(r"(\d+(?:\.\d+)?)([KMGT]?)")
_SENDS_SNAPSHOTS = ("zfspool", "btrfs")


def volume_limits(line: Line) -> Iterator[Limit]:
    options = properties(line.value, "file")
    volume = _volume(options)
    if volume == "cdrom":
        yield line.tied_to_host("is the CD drive of its node")
    elif volume.startswith("/"):
        yield from _path(line, volume, is_true(options.get("shared")))
    elif volume != "none":
        yield from _stored_volume(line, volume, options)


def snapshot_limits(line: Line) -> Iterator[Limit]:
    """A move looks at what only a snapshot names. A start does not."""
    if line.guest.snapshots is None and line.offers.facilities.snapshots_refused:
        yield Limit("device", "has snapshots that were not read", unknown=True)
    seen = {_volume(properties(value, "file")) for value in line.config.values()}
    for name, config in (line.guest.snapshots or {}).items():
        for key, value in config.items():
            volume = _volume(properties(value, "file"))
            # A container's move passes over the paths in its snapshots.
            if volume not in seen and not (line.guest.is_container and volume.startswith("/")):
                seen.add(volume)
                for limit in volume_limits(replace(line, key=key, value=value)):
                    text = f"in snapshot {name}, {limit.text}"
                    yield replace(limit, text=text, starts_on=None)


def snippet_limits(line: Line) -> Iterator[Limit]:
    """A live move runs the hookscript on the target, but makes no new cloud-init drive."""
    facilities, to_move = line.offers.facilities, line.key == "hookscript"
    for file in snippets_of(line.guest, line.key):
        name = file.partition(":")[0]
        storage = facilities.storage.get(name)
        if storage is None:
            yield line.unknown("snippet", f"is on the storage {name}, which was not read")
            continue
        yield from storage_needs(line, name, storage, to_move=to_move)
        nodes = facilities.with_snippet(file)
        if nodes is None:
            if not storage.shared:
                what = f"needs the snippet {file}, and which nodes have a copy cannot be seen"
                yield replace(line.in_doubt("snippet", what), risky=True)
        elif not nodes:
            text = f"{line.key} needs the snippet {file}, which exists on no node"
            yield Limit(
                "snippet-missing", text, starts_on=nodes, moves_to=nodes if to_move else None
            )
        elif not storage.shared:
            yield from line.needs("snippet", f"the snippet {file}", nodes, to_move=to_move)


def job_limits(line: Line) -> Iterator[Limit]:
    """Any job binds a running VM, even one that is disabled or has no disk to send. HA forces."""
    targets = line.offers.facilities.job_targets_of(line.guest)
    if targets is None or line.guest.sid in line.offers.under_ha or _has_replicated_disk(line):
        return
    where = f"only to {listing(sorted(targets))}" if targets else "to no node"
    text = f"with its replication jobs, Proxmox migrates it live {where}"
    yield Limit("replica", text, moves_to=targets | line.here, live_only=True)


def storage_needs(
    line: Line, name: str, storage: Storage, *, to_start: bool = True, to_move: bool = True
) -> Iterator[Limit]:
    what = f"the storage {name}"
    yield from line.needs("storage", what, storage.nodes, to_start=to_start, to_move=to_move)
    if storage.inactive_on:
        active = line.offers.facilities.everywhere - storage.inactive_on
        copyable = storage.shared or line.guest.node in active
        yield Limit(
            "storage-inactive",
            f"{what} is not active on {listing(sorted(storage.inactive_on))}",
            starts_on=active if to_start else None,
            moves_to=(active if copyable else frozenset()) if to_move else None,
            storage=name,
        )
    if storage.shared and to_start and to_move and line.guest.node in storage.inactive_on:
        # Proxmox only warns of it, but QEMU must flush the disks before it hands over.
        text = f"{what} is not active on its own node {line.guest.node}"
        yield Limit("storage-inactive", text, moves_to=frozenset(), live_only=True)


def _volume(options: Mapping[str, str]) -> str:
    return options.get("file") or options.get("volume", "none")


def _path(line: Line, path: str, marked_shared: bool) -> Iterator[Limit]:
    """A move goes by the mark alone. A start needs only the path."""
    facilities = line.offers.facilities
    outage = ", and each move fails after the shutdown" if line.guest.is_container else ""
    if name := facilities.shared_storage_at(path):
        yield from storage_needs(line, name, facilities.storage[name])
        if not marked_shared:
            text = f"{line.key} is a path on the storage {name} without shared=1{outage}"
            yield Limit("device", text, blocks=True)
    elif not marked_shared:
        yield line.tied_to_host(f"is a path on its node without shared=1{outage}")


def _stored_volume(line: Line, volume: str, options: Mapping[str, str]) -> Iterator[Limit]:
    name = volume.partition(":")[0]
    storage = line.offers.facilities.storage.get(name)
    if storage is None:
        yield line.unknown("local-disk", f"is on the storage {name}, which was not read")
        return
    attached = not line.key.startswith("unused")
    yield from storage_needs(line, name, storage, to_start=attached)
    if storage.shared or line.key == "vmstate":  # `shared=1` counts only for a path
        return
    if is_cloud_init(volume):  # made afresh wherever the guest starts
        yield Limit("cloud-init", f"{line.key} is a cloud-init drive on the local storage {name}")
    elif options.get("media") == "cdrom":
        yield line.tied_to_host(f"holds an ISO image from the local storage {name}")
    elif (owner := _owner(volume)) not in (None, line.guest.vmid) and line.exists:
        text = f"{line.key} is on the local storage {name} and belongs to guest {owner}"
        yield Limit("local-disk", text, blocks=True, starts_on=line.here if attached else None)
    elif _is_replicated(line, storage, options):
        yield from _replicated_disk(line, name, attached)
    else:
        yield Limit(
            "local-disk",
            f"{line.key} is on the local storage {name}, so a move copies it in full",
            starts_on=line.here if attached else None,
            copied_bytes=_bytes(options.get("size", "")),
        )
        yield from _copy_limits(line, volume, storage)


def _owner(volume: str) -> int | None:
    match = _OWNER.search(volume)
    return int(match[1] or match[2]) if match else None


def _is_replicated(line: Line, storage: Storage, options: Mapping[str, str]) -> bool:
    chosen = storage.type == "zfspool" and is_true(options.get("replicate", 1))
    return chosen and bool(line.offers.facilities.replicas_of(line.guest))


def _has_replicated_disk(line: Line) -> bool:
    for value in line.config.values():
        options = properties(value, "file")
        storage = line.offers.facilities.storage.get(_volume(options).partition(":")[0])
        if storage and options.get("media") != "cdrom" and _is_replicated(line, storage, options):
            return True
    return False


def _replicated_disk(line: Line, storage: str, attached: bool) -> Iterator[Limit]:
    facilities = line.offers.facilities
    replicas = facilities.replicas_of(line.guest)
    holders = line.here.union(replicas)
    text = f"{line.key} is on the local storage {storage} and replicated to {listing(replicas)}"
    yield Limit("local-disk", text, starts_on=holders if attached else None, moves_to=holders)
    for node, replica in replicas.items():
        others = facilities.everywhere - {node}
        if replica.last_sync == 0 and attached:
            yield Limit("replica", f"it has never been replicated to {node}", starts_on=others)
        if replica.failures:  # a move begins with a run of the job
            yield Limit("replica", f"its replication to {node} fails", moves_to=others)


def _copy_limits(line: Line, volume: str, storage: Storage) -> Iterator[Limit]:
    if _LINKED_CLONE.search(volume):
        yield Limit("local-disk", f"{line.key} is a linked clone on local storage", blocks=True)
    elif _has_snapshots(line, volume):
        sendable = storage.type in _SENDS_SNAPSHOTS or volume.endswith(".qcow2")
        if not line.guest.is_container:
            text = "has snapshots on a disk that is not replicated"
            yield Limit("local-disk", text, blocks=True, live_only=sendable)
        elif not sendable:
            what = f"has snapshots on {storage.type}, and each move fails after the shutdown"
            yield Limit("local-disk", f"{line.key} {what}", blocks=True)


def _has_snapshots(line: Line, volume: str) -> bool:
    if not line.guest.snapshots:
        return bool(line.config.get("parent"))
    drives = (value for config in line.guest.snapshots.values() for value in config.values())
    return any(_volume(properties(value, "file")) == volume for value in drives)


def _bytes(size: str) -> int:
    match = _SIZE.match(size)
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
