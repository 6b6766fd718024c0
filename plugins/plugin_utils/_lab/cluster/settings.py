"""The snapshot's `lab` key."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from ....module_utils._model.cluster import Guest, Version
from ....module_utils._model.config import is_true
from ....module_utils._model.errors import InputError
from ....module_utils._model.snapshot import parse_version, split_list

CEPH_STATES = ("healthy", "unhealthy", "unknown", "unsafe", "absent")
CYCLES = ("steady", "daily", "nightly", "drifting", "recorded")
NEWEST = (9, 2, 11)
# The release of Proxmox VE that came with each pve-ha-manager of the recordings.
_RELEASE_OF_HA_MANAGER = {"5.2.0": (9, 1, 8), "5.2.4": (9, 2, 3)}

_Readers = Mapping[str, Callable[[Any], Any]]


@dataclass(frozen=True)
class Cycle:
    guests: Sequence[str] = ("all",)
    cycle: str = "daily"
    peak: float = 0.8
    peak_mem: float | None = None
    at: float | None = None
    hours: float = 3
    days: float = 7
    from_day: float = 0
    noise: float = 0
    spikes: float = 0
    spike_minutes: float = 5
    seed: float = 0

    def covers(self, guest: Guest) -> bool:
        marks = {"all", str(guest.vmid), guest.sid, f"pool:{guest.pool}"}
        marks.update(f"tag:{tag}" for tag in guest.tags)
        return any(item in marks or fnmatchcase(guest.name or "", item) for item in self.guests)


@dataclass(frozen=True)
class Settings:
    load: Sequence[Cycle] = ()
    migration_mib_per_second: float | None = None
    migration_seconds: float = 0
    reboot_seconds: float = 60
    version: Version = NEWEST
    upgrade_to: Version = NEWEST
    ceph: str | None = None
    old_ca: bool = False
    events: Sequence[str] = ()


def read_settings(snapshot: Mapping[str, Any]) -> Settings:
    version = _RELEASE_OF_HA_MANAGER.get(str(snapshot.get("ha_manager")), NEWEST)
    return Settings(**{"version": version, **_read("lab", snapshot.get("lab") or {}, _SETTINGS)})


def _read(place: str, given: object, readers: _Readers) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"The snapshot's {place} must be a mapping of {', '.join(readers)}.")
    values = {}
    for key, value in given.items():
        if key not in readers:
            raise InputError(f"The snapshot's {place} has no key {key}. Use: {', '.join(readers)}.")
        try:
            values[key] = readers[key](value)
        except (TypeError, ValueError) as error:
            raise InputError(f"Cannot read the snapshot's {place}.{key}: {error}.") from None
    return values


def number(low: float, high: float = 1e9) -> Callable[[Any], float]:
    def read(value: Any) -> float:
        try:
            figure = float(value)
        except (TypeError, ValueError):
            figure = math.nan
        if not low <= figure <= high:
            raise ValueError(f"{value!r} is not a number from {low:g} to {high:g}")
        return figure

    return read


def choice(choices: Sequence[str]) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if value not in choices:
            raise ValueError(f"{value!r} is not one of {', '.join(choices)}")
        return str(value)

    return read


def _listed(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError("it must be a list")
    return value


_CYCLE: _Readers = {
    "guests": split_list,
    "cycle": choice(CYCLES),
    "peak": number(0, 1),
    "peak_mem": number(0, 1),
    "at": number(0, 24),
    "hours": number(0, 24),
    "days": number(0.01),
    "from_day": number(-3650),
    "noise": number(0, 1),
    "spikes": number(0, 1440),
    "spike_minutes": number(1, 1440),
    "seed": number(0),
}
_SETTINGS: _Readers = {
    "load": lambda rows: [
        Cycle(**_read(f"lab.load[{index}]", row, _CYCLE)) for index, row in enumerate(_listed(rows))
    ],
    "migration_mib_per_second": number(1),
    "migration_seconds": number(0),
    "reboot_seconds": number(0),
    "version": parse_version,
    "upgrade_to": parse_version,
    "ceph": choice(CEPH_STATES),
    "old_ca": is_true,
    "events": lambda events: [str(event) for event in _listed(events)],
}
