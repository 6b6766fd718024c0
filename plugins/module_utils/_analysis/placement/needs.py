"""What a guest's configuration names, so that only this has to be read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..._model.cluster import Cluster, Guest
from .facilities import properties

_DRIVES = ("ide", "sata", "scsi")
_CLOUD_INIT = re.compile(r"vm-\d+-cloudinit|:cloudinit(,|$)")  # the latter, until it is created


@dataclass(frozen=True, slots=True)
class DeviceNeed:
    """One entry of a mapping, or one mediated instance, for as long as the guest runs."""

    kind: str  # pci or usb
    mapping: str
    mdev: str | None = None


def device_needs(guest: Guest) -> Iterator[DeviceNeed]:
    for key, value in (guest.config or {}).items():
        if key.startswith(("hostpci", "usb")):
            options = properties(value, "host")
            if "mapping" in options:
                kind = "usb" if key.startswith("usb") else "pci"
                yield DeviceNeed(kind, options["mapping"], options.get("mdev"))


def uses_mapping(guest: Guest) -> bool:
    return any(device_needs(guest)) or any(key.startswith("virtiofs") for key in guest.config or {})


def snippets_of(guest: Guest, key: str) -> list[str]:
    """The files that `hookscript` or `cicustom` names. Only a cloud-init drive uses the latter."""
    config = guest.config or {}
    if not config.get(key):
        return []
    if key == "hookscript":
        return [str(config[key])]
    drives = (str(value) for name, value in config.items() if name.startswith(_DRIVES))
    has_drive = any(map(is_cloud_init, drives))
    return sorted(set(properties(config[key]).values())) if has_drive else []


def is_cloud_init(drive: str) -> bool:
    return _CLOUD_INIT.search(drive) is not None


def cpu_type(guest: Guest) -> str:
    return properties((guest.config or {}).get("cpu"), "cputype").get("cputype") or "kvm64"


def migration_network(cluster: Cluster) -> str | None:
    return properties((cluster.options or {}).get("migration"), "type").get("network")
