"""What each line of a guest's configuration means for moving it. Proxmox checks none of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping

from ..._model.cluster import Guest
from ..._model.phrases import listing
from .cpu_limits import affinity_limits, encryption_limits, thread_limits, type_limits
from .facilities import properties
from .limit import Limit, Line, Offers
from .needs import DeviceNeed
from .storage_limits import (
    job_limits,
    snapshot_limits,
    snippet_limits,
    storage_needs,
    volume_limits,
)

_MACHINE_VERSION = re.compile(r"(\d+)\.(\d+)")
_CLIPBOARD_MIGRATES_FROM = (10, 1)
_ON_EVERY_NODE = frozenset(
    {"/dev/net", "/dev/net/tun", "/dev/fuse", "/dev/kvm", "/dev/kmsg", "/dev/loop-control"}
    | {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/vhost-net"}
    | {"/lib/modules", "/usr/lib/modules", "/boot", "/etc/localtime"}
    | {"/proc", "/sys", "/sys/fs/cgroup", "/sys/fs/bpf", "/sys/kernel/security"}
)
_CONTAINER = Limit("container", "is a container, so a move restarts it")
_UNREAD = Limit("unread", "the configuration was not read", unknown=True)


def limits_of(guest: Guest, offers: Offers, *, exists: bool = True) -> Iterator[Limit]:
    if lock := guest.lock or (guest.config or {}).get("lock"):
        yield Limit("lock", f"is locked ({lock})", blocks=True)
    if guest.is_container:
        yield _CONTAINER
    else:
        whole = Line(guest, "it", None, offers, exists)
        yield from thread_limits(whole)
        yield from job_limits(whole)
    if guest.config is None:
        yield _UNREAD
        return
    for key, value in guest.config.items():
        read = _READERS.get(key.rstrip("0123456789"))
        if read is not None:
            yield from read(Line(guest, key, value, offers, exists))


def _mapped(line: Line, kind: str, name: str, mdev: str | None = None) -> Iterator[Limit]:
    mapping = line.offers.devices.mappings.get((kind, name))
    if mapping is None:
        yield line.unknown("mapping", f"uses the mapping {name}, which was not read")
        if kind == "pci":
            what = f"cannot migrate live unless the mapping {name} says so"
            yield line.unknown("device", what, live_only=True)
    else:
        yield from line.needs("mapping", f"the mapping {name}", frozenset(mapping.entries))
    if kind != "pci" or (mapping is not None and not mapping.migrates_live):
        what = "a shared directory" if kind == "dir" else "a mapped device"
        yield line.not_live(f"is {what} that cannot migrate live")
    elif few := line.offers.devices.too_few_on(DeviceNeed(kind, name, mdev)):
        text = (
            f"{line.key} needs a free {name}, and more guests use it than {listing(few)} can serve"
        )
        yield Limit("device-busy", text, risky=True)


def _passthrough(line: Line) -> Iterator[Limit]:
    options = properties(line.value, "host")
    kind = "usb" if line.key.startswith("usb") else "pci"
    if "mapping" in options:
        yield from _mapped(line, kind, options["mapping"], options.get("mdev"))
    elif options.get("host", "").lower() != "spice":
        yield line.tied_to_host(f"passes a {kind.upper()} device through")


def _directory(line: Line) -> Iterator[Limit]:
    return _mapped(line, "dir", properties(line.value, "dirid").get("dirid", ""))


def _port(line: Line) -> Iterator[Limit]:
    if line.value != "socket":
        yield line.tied_to_host("uses a port of its node")


def _container_device(line: Line) -> Iterator[Limit]:
    if properties(line.value, "path").get("path") not in _ON_EVERY_NODE:
        yield line.tied_to_host("uses a device of its node, and the start fails without it")


def _raw_lines(line: Line) -> Iterator[Limit]:
    for key, value in line.config["lxc"]:
        fields = str(value).split()
        options = set("".join(fields[3:4]).split(","))
        if key == "lxc.mount.entry" and {"bind", "rbind"} & options and "optional" not in options:
            yield from _bound(Line(line.guest, key, value, line.offers, line.exists), fields[0])


def _bound(line: Line, source: str) -> Iterator[Limit]:
    facilities = line.offers.facilities
    if name := facilities.shared_storage_at(source):
        yield from storage_needs(line, name, facilities.storage[name])
    elif source.startswith("/") and source.rstrip("/") not in _ON_EVERY_NODE:
        yield line.tied_to_host(f"binds {source} of its node, and the start fails without it")


def _arguments(line: Line) -> Iterator[Limit]:
    yield line.in_doubt(
        "device", "passes raw options to QEMU, which may need something of its node"
    )


def _shared_memory(line: Line) -> Iterator[Limit]:
    yield line.not_live("shares memory with its node")


def _display(line: Line) -> Iterator[Limit]:
    if properties(line.value, "type").get("clipboard") != "vnc":
        return
    version = _MACHINE_VERSION.search(
        properties(line.config.get("machine"), "type").get("type", "")
    )
    what = "has a VNC clipboard, which migrates from machine version 10.1"
    if version is None:
        what += ", and the version that it runs is not pinned"
        yield line.unknown("device", what, live_only=True)
    elif (int(version[1]), int(version[2])) < _CLIPBOARD_MIGRATES_FROM:
        yield line.not_live(f"{what}, and it has {version[0]}")


def _network(line: Line) -> Iterator[Limit]:
    bridge = properties(line.value).get("bridge")
    if bridge is None:
        return
    nodes = line.offers.facilities.with_bridge(bridge)
    if nodes is None:
        yield line.unknown("bridge", f"uses {bridge}, and which nodes have it was not read")
    else:
        yield from line.needs("bridge", f"the bridge {bridge}", nodes)


_VOLUME_KEYS = "ide sata scsi virtio efidisk tpmstate unused rootfs mp cdrom"
_READERS: Mapping[str, Callable[[Line], Iterator[Limit]]] = {
    **dict.fromkeys(_VOLUME_KEYS.split(), volume_limits),
    "parent": snapshot_limits,
    "hookscript": snippet_limits,
    "cicustom": snippet_limits,
    "hostpci": _passthrough,
    "usb": _passthrough,
    "virtiofs": _directory,
    "serial": _port,
    "parallel": _port,
    "dev": _container_device,
    "lxc": _raw_lines,
    "args": _arguments,
    "ivshmem": _shared_memory,
    "amd-sev": encryption_limits,
    "intel-tdx": encryption_limits,
    "vga": _display,
    "cpu": type_limits,
    "affinity": affinity_limits,
    "net": _network,
}
