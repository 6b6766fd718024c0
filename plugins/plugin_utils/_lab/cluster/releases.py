"""The release of Proxmox VE that brought each feature."""

from __future__ import annotations

from ....module_utils._model.cluster import Version

RULES = (9, 0)
PURGE = (9, 1)
DISARM = (9, 1, 7)
BALANCER = (9, 1, 8)
PINS = (9, 2)
AVOID_RULES = (9, 2, 6)


def kernel_of(version: Version) -> str:
    series = "7.0" if version >= (9, 2) else "6.14" if version >= (9,) else "6.8"
    return f"{series}.{version[1] * 10 + version[2]}-1-pve"


def qemu_of(version: Version) -> str:
    return "10.1" if version >= (9, 1) else "10.0" if version >= (9,) else "9.2"


def in_full(version: Version) -> Version:
    return (*version, 0, 0)[:3]
