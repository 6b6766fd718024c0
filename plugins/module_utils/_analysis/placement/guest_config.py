"""What each line of a guest's configuration means for moving it. Proxmox checks none of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from ..._model.cluster import Guest
from ..._model.config import is_true
from ..._model.phrases import listing
from .facilities import Facilities, properties

Cause = Literal["device", "lock", "local-disk", "some-nodes", "cpu", "container"]

_LINKED_CLONE = re.compile(r"base(vol)?-\d+-[^/]+/")
_MACHINE_VERSION = re.compile(r"(\d+)\.(\d+)")
_SIZE = re.compile(r"(\d+(?:\.\d+)?)([KMGT]?)")
_CLIPBOARD_MIGRATES_FROM = (10, 1)


@dataclass(frozen=True, slots=True)
class Limit:
    cause: Cause
    text: str
    blocks: bool = False  # the guest cannot be moved while it runs
    starts_on: frozenset[str] | None = None  # None: anywhere
    moves_to: frozenset[str] | None = None
    copied_bytes: int | None = None  # None unless a move copies a disk; 0 if its size is not stated
    unknown: bool = False


def limits_of(guest: Guest, facilities: Facilities) -> Iterator[Limit]:
    if guest.lock or (guest.config or {}).get("lock"):
        lock = guest.lock or (guest.config or {})["lock"]
        yield Limit("lock", f"is locked ({lock})", blocks=True)
    if guest.is_container:
        yield Limit("container", "is a container, so a move restarts it")
    if guest.config is None:
        yield Limit("device", "the configuration was not read", unknown=True)
        return
    for key, value in guest.config.items():
        read = _READERS.get(key.rstrip("0123456789"))
        if read is not None:
            yield from read(_Line(guest, key, value, facilities))


@dataclass(slots=True)
class _Line:
    guest: Guest
    key: str
    value: object
    facilities: Facilities

    def tied_to_host(self, what: str) -> Limit:
        here = frozenset([self.guest.node])
        return Limit("device", f"{self.key} {what}", blocks=True, starts_on=here)

    def unknown(self, cause: Cause, what: str) -> Limit:
        return Limit(cause, f"{self.key} {what}", unknown=True)

    def needs(self, what: str, nodes: frozenset[str], to_start: bool = True) -> Iterator[Limit]:
        if nodes != self.facilities.everywhere:
            place = f"only on {listing(sorted(nodes))}" if nodes else "on no node"
            nodes = nodes or frozenset([self.guest.node])
            text = f"{self.key} needs {what}, which exists {place}"
            yield Limit("some-nodes", text, starts_on=nodes if to_start else None, moves_to=nodes)


def _mapped(line: _Line, kind: str, name: str) -> Iterator[Limit]:
    device = line.facilities.devices.get((kind, name))
    if device is None:
        yield line.unknown("some-nodes", f"uses the mapping {name}, which was not read")
        if kind == "pci":
            yield line.unknown("device", f"cannot migrate live unless the mapping {name} says so")
    else:
        yield from line.needs(f"the mapping {name}", device.nodes)
    if kind != "pci" or (device is not None and not device.migrates_live):
        what = "a shared directory" if kind == "dir" else "a mapped device"
        yield Limit("device", f"{line.key} is {what} that cannot migrate live", blocks=True)


def _passthrough(line: _Line) -> Iterator[Limit]:
    options = properties(line.value, "host")
    kind = "usb" if line.key.startswith("usb") else "pci"
    if "mapping" in options:
        yield from _mapped(line, kind, options["mapping"])
    elif options.get("host", "").lower() != "spice":
        yield line.tied_to_host(f"passes a {kind.upper()} device through")


def _directory(line: _Line) -> Iterator[Limit]:
    return _mapped(line, "dir", properties(line.value, "dirid").get("dirid", ""))


def _port(line: _Line) -> Iterator[Limit]:
    if line.value != "socket":
        yield line.tied_to_host("uses a port of its node")


def _container_device(line: _Line) -> Iterator[Limit]:
    yield line.tied_to_host("uses a device of its node, and the start fails without it")


def _shared_memory(line: _Line) -> Iterator[Limit]:
    yield Limit("device", f"{line.key} shares memory with its node", blocks=True)


def _encrypted_memory(line: _Line) -> Iterator[Limit]:
    yield Limit("device", f"{line.key} encrypts its memory", blocks=True)
    flag = "sev" if line.key == "amd-sev" else "tdx_host_platform"
    nodes = line.facilities.with_cpu_flag(flag)
    if nodes is None:
        yield line.unknown("some-nodes", f"needs the CPU flag {flag}, and who has it is not known")
    else:
        yield from line.needs(f"the CPU flag {flag}", nodes)


def _display(line: _Line) -> Iterator[Limit]:
    if properties(line.value, "type").get("clipboard") != "vnc":
        return
    machine = properties((line.guest.config or {}).get("machine"), "type").get("type", "")
    version = _MACHINE_VERSION.search(machine)
    what = "has a VNC clipboard, which migrates from machine version 10.1"
    if version is None:
        yield line.unknown("device", f"{what}, and the version that it runs is not pinned")
    elif (int(version[1]), int(version[2])) < _CLIPBOARD_MIGRATES_FROM:
        yield Limit("device", f"{line.key} {what}, and it has {version[0]}", blocks=True)


def _processor(line: _Line) -> Iterator[Limit]:
    model = properties(line.value, "cputype").get("cputype")
    if model not in ("host", "max"):
        return
    alike = line.facilities.like_cpus[line.guest.node]
    if alike is None:
        yield line.unknown("cpu", f"is {model}, and the nodes' processors were not read")
    elif alike != line.facilities.everywhere:
        others = listing(sorted(line.facilities.everywhere - alike))
        yield Limit("cpu", f"cpu is {model}, and the processor differs on {others}", moves_to=alike)


def _network(line: _Line) -> Iterator[Limit]:
    bridge = properties(line.value).get("bridge")
    if bridge is None:
        return
    nodes = line.facilities.with_bridge(bridge)
    if nodes is None:
        yield line.unknown("some-nodes", f"uses {bridge}, and which nodes have it was not read")
    else:
        yield from line.needs(f"the bridge {bridge}", nodes)


def _volume(line: _Line) -> Iterator[Limit]:
    options = properties(line.value, "file")
    volume = options.get("file") or options.get("volume", "none")
    if volume == "cdrom":
        yield line.tied_to_host("is the CD drive of its node")
    elif volume.startswith("/"):
        if not is_true(options.get("shared")):
            outage = ", and each move fails after the shutdown" if line.guest.is_container else ""
            yield line.tied_to_host(f"is a path on its node without shared=1{outage}")
    elif volume != "none":
        yield from _stored_volume(line, volume, options)


def _stored_volume(line: _Line, volume: str, options: Mapping[str, str]) -> Iterator[Limit]:
    name = volume.partition(":")[0]
    storage = line.facilities.storage.get(name)
    if storage is None:
        yield line.unknown("local-disk", f"is on the storage {name}, which was not read")
        return
    attached = not line.key.startswith("unused")
    yield from line.needs(f"the storage {name}", storage.nodes, to_start=attached)
    # A cloud-init drive is made afresh wherever the guest starts.
    if storage.shared or is_true(options.get("shared")) or re.search(r"vm-\d+-cloudinit", volume):
        return
    if options.get("media") == "cdrom":
        yield line.tied_to_host(f"holds an ISO image from the local storage {name}")
    else:
        yield from _local_disk(line, volume, options, attached)


def _local_disk(
    line: _Line, volume: str, options: Mapping[str, str], attached: bool
) -> Iterator[Limit]:
    guest = line.guest
    disk = f"{line.key} is on the local storage {volume.partition(':')[0]}"
    replicas = line.facilities.replicas.get(str(guest.vmid), set()) - {guest.node}
    if replicas and is_true(options.get("replicate", 1)):
        holders = frozenset([guest.node, *replicas])
        text = f"{disk} and replicated to {listing(sorted(replicas))}"
        yield Limit("local-disk", text, starts_on=holders if attached else None, moves_to=holders)
        return
    yield Limit(
        "local-disk",
        f"{disk}, so a move copies it in full",
        starts_on=frozenset([guest.node]) if attached else None,
        copied_bytes=_bytes(options.get("size", "")),
    )
    if _LINKED_CLONE.search(volume):
        yield Limit("local-disk", f"{line.key} is a linked clone on local storage", blocks=True)
    elif (guest.config or {}).get("parent"):
        yield Limit("local-disk", "has snapshots on a disk that is not replicated", blocks=True)


def _bytes(size: str) -> int:
    match = _SIZE.match(size)
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0


_VOLUME_KEYS = "ide sata scsi virtio efidisk tpmstate unused rootfs mp cdrom"
_READERS: Mapping[str, Callable[[_Line], Iterator[Limit]]] = {
    **dict.fromkeys(_VOLUME_KEYS.split(), _volume),
    "hostpci": _passthrough,
    "usb": _passthrough,
    "virtiofs": _directory,
    "serial": _port,
    "parallel": _port,
    "dev": _container_device,
    "ivshmem": _shared_memory,
    "amd-sev": _encrypted_memory,
    "intel-tdx": _encrypted_memory,
    "vga": _display,
    "cpu": _processor,
    "net": _network,
}
