"""The lines of a guest's configuration."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from ....module_utils._model.cluster import Guest, Row
from ....module_utils._model.config import is_true
from ....module_utils._model.snapshot import split_list

MIB = 2**20
_INTEGERS = (
    "balloon cores cpuunits kvm numa onboot protection sockets swap template unprivileged vcpus"
)
_DISK = re.compile(r"(ide|sata|scsi|virtio)\d+|rootfs")


def properties(text: object) -> dict[str, str]:
    """`local:disk,size=8G` as a mapping; the value without a key is under ""."""
    items = (item.partition("=") for item in str(text).split(","))
    return dict((key, value) if mark else ("", key) for key, mark, value in items)


def threads(config: Row) -> int:
    """What a VM needs of its node, however few of them are plugged in."""
    return int(config.get("sockets", 1)) * int(config.get("cores", 1))


def listed_cpus(guest: Guest, node_threads: float) -> float:
    config = guest.config or {}
    if guest.is_container:
        return float(config.get("cores") or 0) or float(config.get("cpulimit") or 0) or node_threads
    return int(config.get("vcpus") or 0) or min(threads(config), node_threads)


def container_size(config: Row) -> float:
    """In cores, as the scheduler counts it; 0 without a limit."""
    return float(config.get("cpulimit") or 0) or float(config.get("cores") or 0)


def boot_disk_size(config: Row) -> int:
    for key, value in config.items():
        is_disk = _DISK.fullmatch(key) and "media=cdrom" not in str(value)
        if is_disk and (size := re.search(r"size=([\d.]+)([KMGT]?)", str(value))):
            return int(float(size[1]) * 1024 ** " KMGT".index(size[2] or " "))
    return 0


def as_in_file(guest: Guest, text: str, node_threads: float) -> Guest:
    """The guest with this configuration file. Pending changes are left out."""
    sections = re.split(r"^\[(.+)\]\s*$", text, flags=re.MULTILINE)
    config = _section(sections[0], guest)
    snapshots = {
        name: _section(lines, guest)
        for name, lines in zip(sections[1::2], sections[2::2], strict=True)
        if name.lower() != "pending" and not name.startswith("special:")
    }
    memory = properties(config.get("memory", 512))
    guest = replace(
        guest,
        name=config.pop("hostname" if guest.is_container else "name", None),
        tags=tuple(split_list(config.pop("tags", ""))),
        template=is_true(config.pop("template", 0)),
        lock=config.pop("lock", None),
        maxmem=int(memory.get("current") or memory[""]) * MIB,
        config=config,
        snapshots=snapshots or None,
    )
    return replace(guest, maxcpu=listed_cpus(guest, node_threads))


def _section(text: str, guest: Guest) -> dict[str, Any]:
    integers = _INTEGERS.split() + ["memory"] * guest.is_container
    config: dict[str, Any] = {}
    for key, value in re.findall(r"^([a-z][\w.-]*)\s*[:=]\s*(.*?)\s*$", text, re.MULTILINE):
        if key.startswith("lxc."):
            config.setdefault("lxc", []).append([key, value])
        else:
            config[key] = int(value) if key in integers else value
    return config
