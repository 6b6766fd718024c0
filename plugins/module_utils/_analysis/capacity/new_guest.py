"""A guest that does not exist yet, as people describe it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from math import ceil
from statistics import median_low
from typing import Any

from ..._model.cluster import Cluster, Guest
from ..._model.errors import InputError
from ..._model.phrases import listing
from ..._policy.section import Keys, Mistakes, Section
from ..._policy.values import (
    nearest,
    read_bool,
    read_choice,
    read_count,
    read_items,
    read_list,
    read_number,
    read_percent,
    read_size,
    read_text,
    shown,
    tidied,
)
from ..placement.guest_config import limits_of
from ..placement.limit import Offers

MIB, GIB = 2**20, 2**30
MOST_NEW_GUESTS = 1_000
MOST_CORES = 8_192
_LOWEST_ID, _HIGHEST_ID = 100, 999_999_999
_PLAUSIBLE_MIB = range(64, 2**26)  # a number outside it was meant in another unit
_TYPES = {"qemu": "qemu", "vm": "qemu", "lxc": "lxc", "ct": "lxc", "container": "lxc"}
_KEYS = Keys(
    "name memory cores cpu disk storage type tags pool config ha vmid",
    advice={"sockets": "Give sockets times cores as `cores`."},
)


@dataclass(frozen=True, slots=True)
class NewGuest:
    guest: Guest  # as it will run, with all its memory in use; its node means nothing
    ha: bool = True
    storage: str | None = None
    disk: int = 0  # bytes

    @property
    def sid(self) -> str:
        return self.guest.sid

    def numbered(self, vmid: int, name: str | None) -> NewGuest:
        sid = f"{'ct' if self.guest.is_container else 'vm'}:{vmid}"
        return replace(self, guest=replace(self.guest, sid=sid, vmid=vmid, name=name))

    def on(self, node: str) -> Guest:
        """As a snapshot would show it once it is created there."""
        guest, config = self.guest, dict(self.guest.config or {})
        if self.storage:
            drives = (f"{'mp' if guest.is_container else 'scsi'}{n}" for n in range(256))
            names = ("rootfs", *drives) if guest.is_container else drives
            size = f",size={ceil(self.disk / MIB)}M" if self.disk else ""
            volume = f"{self.storage}:vm-{guest.vmid}-disk-0{size}"
            config[next(key for key in names if key not in config)] = volume
        return replace(guest, node=node, config=config)


def next_id(cluster: Cluster) -> int:
    stored = (int(sid.partition(":")[2]) for sid in cluster.resources)
    return max([_LOWEST_ID - 1, *stored, *(guest.vmid for guest in cluster.guests.values())]) + 1


def read_new_guests(value: object, place: str, cluster: Cluster) -> list[NewGuest]:
    """A list of them, or one. Each has a name and an id afterwards."""
    rows = read_items(value)
    if len(rows) > MOST_NEW_GUESTS:
        raise InputError(
            f"{place}: {len(rows):,} new guests are more than the limit of {MOST_NEW_GUESTS:,}."
            " Place them in batches, or ask `capacity` how many fit."
        )
    mistakes, reader = Mistakes(), _Reader(cluster)
    read = [reader.read(row, f"{place}[{n}]", mistakes) for n, row in enumerate(rows)]
    for key in ("name", "vmid"):
        given = Counter(filter(None, (getattr(one.guest, key) for one in read)))
        if twice := [shown(value) for value, times in given.items() if times > 1]:
            mistakes.add(f"{place}: the {key} {listing(twice)} is given twice. Give each its own.")
    mistakes.raise_any()
    asked = {one.guest.vmid for one in read}
    free = (vmid for vmid in range(next_id(cluster), 2 * _HIGHEST_ID) if vmid not in asked)
    namesakes = {guest.name: guest for guest in cluster.guests.values() if not guest.template}
    by_id = {guest.vmid: guest for guest in cluster.guests.values()}
    guests = []
    for one in read:
        name, vmid = one.guest.name, one.guest.vmid
        there = by_id.get(vmid) if vmid else namesakes.get(name) if name else None
        if there and (there.name != name or there.type != one.guest.type):
            mistakes.add(f"{place}: {there.label} exists already. Choose another id or name.")
        vmid = there.vmid if there else vmid or next(free)
        guests.append(one.numbered(vmid, name or f"new-{vmid}"))
    mistakes.raise_any()
    return guests


def read_sample_guest(value: object, place: str, cluster: Cluster) -> NewGuest:
    """One that stands for many, or its memory alone. Left out, the running guests' median."""
    rows, mistakes = read_items(value), Mistakes()
    if len(rows) > 1:
        raise InputError(
            f"{place}: expected one guest, got {len(rows):,}. For a batch use `place`."
        )
    row = rows[0] if rows and rows[0] != {} else _median(cluster)
    if isinstance(row, str | int | float) and ":" not in str(row):
        row = {"memory": row}
    one = _Reader(cluster).read(row, place, mistakes)
    mistakes.raise_any()
    return one


def read_memory(value: object, place: str) -> int:
    """Bytes, from MiB or from a size with its unit."""
    size = _size(value, place, MIB)
    if tidied(value)[-1:].isdigit() and size // MIB not in _PLAUSIBLE_MIB:
        raise InputError(
            f"{place}: a number alone is MiB, as in Proxmox, and {shown(value)} MiB is unlikely."
            " Add the unit, as in 16G or 512M."
        )
    return size


def read_cores(value: object, place: str) -> int:
    with suppress(InputError):
        if cores := read_count(value, place, MOST_CORES):
            return cores
    raise InputError(
        f"{place}: expected a whole number from 1 to {MOST_CORES}, got {shown(value)}."
    )


class _Reader:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._offers = cluster, Offers(cluster)
        busy = [one.cpu for one in cluster.guests.values() if one.running and one.cpu is not None]
        self._usual_share = min(1.0, median_low(busy or [0.0]))

    def read(self, row: object, place: str, mistakes: Mistakes) -> NewGuest:
        section = Section(row, place, _KEYS, mistakes)
        section.require("memory", "16G")
        if section.has("disk"):
            section.require("storage", "ceph")
        memory, share = section.read("memory", read_memory), section.read("cpu", _share)
        kind: Any = section.read("type", read_choice, _TYPES) or "qemu"
        guest = Guest(
            "",
            section.read("vmid", _vmid) or 0,
            kind,
            min(self._cluster.nodes),
            "running",
            maxcpu=section.read("cores", read_cores) or 1,
            maxmem=memory,
            cpu=self._usual_share if share is None else share,
            mem=memory,
            name=section.read("name", read_text),
            tags=tuple(section.read("tags", read_list) or ()),
            pool=section.read("pool", read_text),
        )
        return NewGuest(
            replace(guest, config=section.read("config", self._config, guest) or {}),
            section.read("ha", read_bool) is not False,
            section.read("storage", self._storage),
            section.read("disk", _size, GIB) or 0,
        )

    def _storage(self, value: object, place: str) -> str:
        name, known = read_text(value, place), self._offers.facilities.storage
        if known and name not in known:
            raise InputError(
                f"{place}: there is no storage {shown(name)}.{nearest(name, known)}"
                f" The cluster has {listing(sorted(known))}."
            )
        return name

    def _config(self, value: object, place: str, guest: Guest) -> dict[str, Any]:
        with suppress(TypeError, ValueError):
            if isinstance(value, Mapping):
                config = {str(key): line for key, line in value.items()}
                list(limits_of(replace(guest, config=config), self._offers, exists=False))
                return config
        raise InputError(
            f"{place}: expected keys and values as in a guest's configuration, such as"
            ' {cpu: host, net0: "virtio,bridge=vmbr1"}.'
        )


def _median(cluster: Cluster) -> dict[str, object]:
    running = [one for one in cluster.guests.values() if one.running and one.maxmem]
    if not running:
        raise InputError("No guest runs that could serve as a sample. Give one, as {memory: 8G}.")
    return {
        "memory": f"{ceil(median_low(one.maxmem or 0 for one in running) / MIB)}M",
        "cores": ceil(median_low(one.maxcpu or 1 for one in running)),
    }


def _size(value: object, place: str, unit: int) -> int:
    try:
        size = round(read_number(value, place) * unit)
    except InputError:
        size = read_size(value, place)
    if size < MIB:
        raise InputError(f"{place}: a size of {shown(value)} holds nothing. Give one such as 16G.")
    return size


def _share(value: object, place: str) -> float:
    with suppress(InputError):
        if tidied(value).endswith("%"):
            return read_percent(value, place) / 100
        return read_number(value, place, 1)
    raise InputError(
        f"{place}: expected the busy share of its cores, such as 0.25 or 25%; got {shown(value)}."
        " A CPU type belongs under `config`."
    )


def _vmid(value: object, place: str) -> int:
    vmid = read_count(value, place, _HIGHEST_ID)
    if vmid < _LOWEST_ID:
        raise InputError(f"{place}: ids begin at {_LOWEST_ID}, got {vmid}.")
    return vmid
