"""The `crs` section: our keys, Proxmox's keys, or the line from datacenter.cfg."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from .._model import config
from .._model.cluster import ROUND_SECONDS
from .._model.errors import InputError
from .document import CrsValue
from .section import Keys, Mistakes, Section
from .values import keyword, read_bool, read_choice, read_count, read_duration, read_percent, tidied

API_KEYS = {
    "mode": config.MODE,
    "rebalance_on_start": config.REBALANCE_ON_START,
    "auto_rebalance": config.AUTO_REBALANCE,
    "threshold": config.THRESHOLD,
    "margin": config.MARGIN,
    "hold_duration": config.HOLD_DURATION,
    "method": config.METHOD,
}
KEYS = Keys(
    f"{' '.join(API_KEYS)} state",
    {keyword(api_key): key for key, api_key in API_KEYS.items()},
    dict.fromkeys(("scheduling", "scheduler"), "Did you mean 'mode'?"),
)
MODES = {
    **{mode: mode for mode in ("basic", "static", "dynamic")},
    "static-load": "static",
    "dynamic-load": "dynamic",
}
METHODS = {"bruteforce": "bruteforce", "brute force": "bruteforce", "topsis": "topsis"}


def read_crs(value: object, place: str, mistakes: Mistakes) -> tuple[dict[str, CrsValue], bool]:
    """The settings by API key, and whether the defaults are to be restored first."""
    if isinstance(value, str):
        value = _from_line(value, place, mistakes)
    section = Section(value, place, KEYS, mistakes)
    found = {API_KEYS[key]: section.read(key, read) for key, read in _READERS.items()}
    settings = {key: setting for key, setting in found.items() if setting is not None}
    resets = section.read("state", read_choice, ("present", "absent")) == "absent"
    if resets and settings:
        section.refuse("absent restores every default. Leave out the settings, or this.", "state")
    return dict(settings), resets


def _from_line(line: str, place: str, mistakes: Mistakes) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in filter(str.strip, re.split(r"[,;]", tidied(line))):
        key, _sign, value = item.rpartition("=")
        key = key.strip() or "mode"
        if key in pairs:
            mistakes.add(f"{place}: {key} is given twice. Keep one.")
        pairs[key] = value
    return pairs


def _read_rounds(value: object, place: str) -> int:
    if not re.search(r"[a-z]", str(value), re.I):
        return read_count(value, place)
    if counted := re.fullmatch(r"(.*?) ?rounds?", tidied(value), re.I):
        return read_count(counted[1], place)
    rounds, rest = divmod(read_duration(value, place), ROUND_SECONDS)
    if rest:
        raise InputError(
            f"{place}: this counts HA rounds of {ROUND_SECONDS} s, and {tidied(value)} is not a"
            f" whole number of them. Write {rounds} or {rounds + 1}."
        )
    return rounds


_READERS: Mapping[str, Callable[[object, str], CrsValue]] = {
    "mode": lambda value, place: read_choice(value, place, MODES),
    "rebalance_on_start": read_bool,
    "auto_rebalance": read_bool,
    "threshold": read_percent,
    "margin": read_percent,
    "hold_duration": _read_rounds,
    "method": lambda value, place: read_choice(value, place, METHODS),
}
