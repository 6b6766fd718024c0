"""A node's hardware that a guest uses, by path or through a mapping."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ....module_utils._model.cluster import Row
from ....module_utils._model.config import is_true
from .guest_config import properties
from .releases import qemu_of
from .volumes import mounted_at, storage_fault
from .world import Host, Machine, World

_DEVICE = re.compile(r"(hostpci|usb|serial|parallel|virtiofs)\d+|ivshmem|amd-sev|intel-tdx")
_MAPPING_KINDS = {"hostpci": "pci", "usb": "usb", "virtiofs": "dir"}
_NEEDS_NO_PATH = ("ivshmem", "amd-sev", "intel-tdx")
_ON_EVERY_NODE = re.compile(
    r"/(dev/(net(/tun)?|fuse|kvm|kmsg|null|zero|full|u?random|loop-control|vhost-net)"
    r"|(usr/)?lib/modules|boot|etc/localtime|proc|sys(/fs/cgroup|/fs/bpf|/kernel/security)?)/?"
)
_UNCOUNTED_INSTANCES = 16


class Device(NamedTuple):
    key: str
    kind: str | None  # of its mapping
    mapping: str | None
    mdev: str | None


def devices(guest: Machine) -> Iterator[Device]:
    for key in filter(_DEVICE.fullmatch, guest.config):
        line = properties(guest.config[key])
        if line.get("", line.get("host", "")).lower() not in ("spice", "socket"):
            kind = _MAPPING_KINDS.get(key.rstrip("0123456789"))
            name = line.get("dirid", line.get("")) if kind == "dir" else line.get("mapping")
            yield Device(key, kind, name, line.get("mdev"))


def missing_mappings(world: World, guest: Machine, node: str) -> list[str]:
    return [one.key for one in devices(guest) if one.mapping and _entries(world, one, node) == 0]


def move_fault(world: World, guest: Machine, target: str, *, force: bool) -> str | None:
    """Forcing gets a running VM past the check, but its migration then fails."""
    if missing := missing_mappings(world, guest, target):
        return f"can't migrate to '{target}': missing mapped devices {', '.join(missing)}"
    if guest.running:
        fixed = [one.key for one in devices(guest) if not _moves_live(world, one)]
    else:
        fixed = [one.key for one in devices(guest) if not (one.mapping or force)]
    if fixed:
        return f"can't migrate VM which uses local devices: {', '.join(fixed)}"
    if guest.running and properties(guest.config.get("vga")).get("clipboard") == "vnc":
        newest = qemu_of(world.hosts[guest.node].version)
        pinned = re.search(r"(\d+)\.(\d+)", f"{guest.config.get('machine')} {newest}")
        if pinned and (int(pinned[1]), int(pinned[2])) < (10, 1):
            return "VMs with 'clipboard' set to 'vnc' are not live migratable"
    return None


def start_fault(world: World, guest: Machine, node: str) -> str | None:
    host, own = world.hosts[node], list(devices(guest))
    if node != guest.spec.node:
        raw = [one.key for one in own if not one.mapping and one.key not in _NEEDS_NO_PATH]
        if absent := raw or [p for p in _paths(guest.config) if not _has_path(world, node, p)]:
            return f"no device found for {absent[0]}"
    for device in own:
        wanted = sum(other[1:] == device[1:] for other in own)
        free = _free(world, host, device, guest) if device.mapping else None
        if free is not None and free < wanted:
            return f"could not find a free device for '{device.key}' on node '{node}'"
    return None


def free_instances(world: World, host: Host, mapping: str) -> dict[str, int]:
    """By mdev type. Where the snapshot does not count them, there is room for the types in use."""
    used = (one for guest in world.guests.values() for one in devices(guest))
    kinds = {one.mdev for one in used if one.mapping == mapping and one.mdev}
    kinds.update((host.spec.mdev or {}).get(mapping, ()))
    free = {kind: _free(world, host, Device("", "pci", mapping, kind)) for kind in sorted(kinds)}
    return {kind: _UNCOUNTED_INSTANCES if n is None else max(n, 0) for kind, n in free.items()}


def _free(world: World, host: Host, device: Device, asking: Machine | None = None) -> int | None:
    """None if there is no known limit."""
    entries = _entries(world, device, host.name)
    if entries == 0 or (device.kind == "usb" and entries not in (None, 1)):
        return 0
    counted = (host.spec.mdev or {}).get(device.mapping or "")
    first = (g for g in world.guests.values() if g.spec.node == host.name and g.spec.has_process)
    if device.mdev and counted is not None:
        total = counted.get(device.mdev, 0) + _uses(first, device)
    elif entries is None or device.kind == "dir" or device.mdev:
        return None
    else:
        total = max(entries, _uses(first, device))
    holders = [guest for guest in host.guests.values() if guest.running]
    holders += world.arriving(host.name)
    return total - _uses((guest for guest in holders if guest is not asking), device)


def _uses(guests: Iterable[Machine], device: Device) -> int:
    return sum(one[1:] == device[1:] for guest in guests for one in devices(guest))


def _paths(config: Row) -> Iterator[str]:
    """What a container needs of its node's file system, besides its mount points."""
    for key, value in config.items():
        if re.fullmatch(r"dev\d+", key):
            line = properties(value)
            yield line.get("path") or line.get("", "")
    for key, value in config.get("lxc") or ():
        fields = str(value).split()
        options = set("".join(fields[3:4]).split(","))
        if key == "lxc.mount.entry" and options & {"bind", "rbind"} and "optional" not in options:
            yield fields[0]


def _has_path(world: World, node: str, path: str) -> bool:
    if storage := mounted_at(world, path):
        return storage_fault(world, storage, node) is None
    return not path.startswith("/") or bool(_ON_EVERY_NODE.fullmatch(path))


def _moves_live(world: World, device: Device) -> bool:
    return device.kind == "pci" and is_true(_mapping(world, device).get("live-migration-capable"))


def _mapping(world: World, device: Device) -> Row:
    rows = (world.origin.mappings or {}).get(device.kind or "", ())
    return next((row for row in rows if row.get("id") == device.mapping), {})


def _entries(world: World, device: Device, node: str) -> int | None:
    """None for a mapping that the snapshot does not list, which is taken to be on every node."""
    entries = _mapping(world, device).get("map")
    return None if entries is None else sum(properties(e).get("node") == node for e in entries)
