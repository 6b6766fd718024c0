"""The lines of a guest's configuration that decide where it can run.

A snapshot gets attached to tickets, so only known keys are kept: the others hold passwords,
keys and free text.
"""

from __future__ import annotations

import re
from typing import Any

from .._model.cluster import Guest, Row
from .client import Client

_VOLUME_KEYS = frozenset(
    {"ide", "sata", "scsi", "virtio", "efidisk", "tpmstate", "unused", "rootfs", "mp", "cdrom"}
    | {"vmstate"}
)
_OTHER_KEYS = (
    "hostpci usb virtiofs serial parallel dev ivshmem amd-sev intel-tdx vga machine cpu kvm net"
    " lock parent onboot sockets cores vcpus cpulimit affinity hookscript cicustom"
)
_KEYS = _VOLUME_KEYS.union(_OTHER_KEYS.split())
_MOUNT_OPTIONS = ("bind", "rbind", "optional")


def read_guest_config(client: Client, guest: Guest) -> Row:
    """What the guest runs with now, without changes that wait for its next start."""
    config = client.get(*_path(guest), "config", current=True)
    kept = _only(config, _KEYS)
    if config.get("args"):
        kept["args"] = "(not shown)"  # may hold a password
    # It tells this VM from a later one with its id. The rest of the line may hold serial numbers.
    if uuid := re.search(r"(?:^|,)(uuid=[^,]+)", str(config.get("smbios1", ""))):
        kept["smbios1"] = uuid[1]
    raw = (_bind_mount(value) for key, value in config.get("lxc") or () if key == "lxc.mount.entry")
    if mounts := [["lxc.mount.entry", entry] for entry in raw if entry]:
        kept["lxc"] = mounts
    return kept


def read_guest_snapshots(client: Client, guest: Guest) -> dict[str, Row]:
    """The volumes that each of its snapshots names."""
    names = {str(row["name"]) for row in client.get(*_path(guest), "snapshot") or ()}
    return {
        name: _only(client.get(*_path(guest), "config", snapshot=name), _VOLUME_KEYS)
        for name in sorted(names - {"current"})
    }


def _bind_mount(entry: str) -> str | None:
    """Other mounts need nothing of the node, and their options may hold a password."""
    fields = entry.split()
    options = [one for one in "".join(fields[3:4]).split(",") if one in _MOUNT_OPTIONS]
    return " ".join([*fields[:3], ",".join(options)]) if {"bind", "rbind"} & {*options} else None


def _only(config: Row, keys: frozenset[str]) -> dict[str, Any]:
    return {key: config[key] for key in sorted(config) if key.rstrip("0123456789") in keys}


def _path(guest: Guest) -> tuple[object, ...]:
    return "nodes", guest.node, guest.type, guest.vmid
