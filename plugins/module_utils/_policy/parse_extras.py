"""The sections that Proxmox knows nothing of: zones, spread, probes and the rest."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, get_args
from urllib.parse import urlsplit

from .._model.errors import InputError
from .addresses import without_secrets
from .document import (
    QDEVICE,
    Acceptance,
    FailoverSettings,
    MemoryBasis,
    Probe,
    RolloutSettings,
    Selection,
    Spread,
)
from .parse_selectors import read_selection
from .section import Keys, Mistakes, Section
from .values import (
    is_blank,
    nearest,
    read_bool,
    read_choice,
    read_count,
    read_duration,
    read_list,
    read_number,
    read_size,
    read_text,
    shown,
    tidied,
)

SPREAD_KEYS = Keys("name guests exclude optional across strict", {"resources": "guests"})
PROBE_KEYS = Keys("guests exclude optional url port host tcp timeout", {"http": "url"})
ROLLOUT_KEYS = Keys("pilot exclude optional observe pilot_observe max_migrations_per_hour")
FAILOVER_KEYS = Keys("memory_basis host_reserve")
ACCEPT_KEYS = Keys("finding reason subjects", {"id": "finding", "subject": "subjects"})
ACROSS: Mapping[str, Literal["zones", "nodes"]] = {
    **dict.fromkeys(("zones", "zone"), "zones"),
    **dict.fromkeys(("nodes", "node"), "nodes"),
}
_PLACEHOLDERS = ("name", "vmid", "node")


def read_zones(value: object, mistakes: Mistakes) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, Mapping):
        if not is_blank(value) and value != []:
            mistakes.add(f"zones: expected {{room-a: [pve1, pve2], ...}}; got {shown(value)}.")
        return {}
    zones = {}
    for typed, nodes in value.items():
        with mistakes.noted():
            name = read_text(typed, "zones")
            if name in zones:
                raise InputError(f"zones.{name}: given twice. Keep one.")
            zones[name] = tuple(
                QDEVICE if node.lower() == QDEVICE else node
                for node in read_list(nodes, f"zones.{name}")
            )
            if not zones[name]:
                raise InputError(f"zones.{name}: the list is empty. Name its nodes.")
    return zones


def read_spread(data: object, place: str, mistakes: Mistakes) -> Spread:
    section = Section(data, place, SPREAD_KEYS, mistakes)
    section.require("name", "web")
    return Spread(
        section.read("name", read_text) or "",
        _guests(section),
        section.read("across", read_choice, ACROSS) or "zones",
        bool(section.read("strict", read_bool)),
    )


def read_probe(data: object, place: str, mistakes: Mistakes) -> Probe:
    section = Section(data, place, PROBE_KEYS, mistakes)
    if sum(map(section.has, ("url", "port", "tcp"))) != 1 and not section.flawed:
        section.refuse('give either `url`, or `port` (and `host`, which is "{name}" if left out).')
    host, port = section.read("tcp", _read_address) or (None, section.read("port", _read_port))
    host = host or section.read("host", _read_host)
    probe = Probe(
        _guests(section),
        section.read("url", _read_url),
        (host or "{name}") if port else None,
        port,
    )
    timeout = section.read("timeout", _read_timeout)
    return replace(probe, timeout=timeout) if timeout else probe


def read_rollout(value: object, mistakes: Mistakes) -> RolloutSettings:
    section = Section(value, "rollout", ROLLOUT_KEYS, mistakes)
    return RolloutSettings(
        read_selection(section, "pilot"),
        section.read("observe", read_duration, None),
        section.read("pilot_observe", read_duration, None),
        section.read("max_migrations_per_hour", read_number),
    )


def read_failover(value: object, mistakes: Mistakes) -> FailoverSettings:
    section = Section(value, "failover", FAILOVER_KEYS, mistakes)
    settings = FailoverSettings(host_reserve=section.read("host_reserve", read_size))
    basis = section.read("memory_basis", read_choice, get_args(MemoryBasis))
    return replace(settings, memory_basis=basis) if basis else settings


def read_acceptance(data: object, place: str, mistakes: Mistakes) -> Acceptance:
    section = Section(data, place, ACCEPT_KEYS, mistakes)
    section.require("finding", "corosync-shared-link")
    section.require("reason", "second link arrives in March")
    finding = section.read("finding", read_text) or ""
    return Acceptance(
        re.sub(r"[ _]", "-", tidied(finding).lower()),
        section.read("reason", read_text) or "",
        tuple(section.read("subjects", read_list) or ()),
    )


def _guests(section: Section) -> Selection:
    selection = read_selection(section, "guests")
    if selection is None:
        section.require("guests", '["pool:web"]')
    return selection or Selection(())


def _read_template(value: object, place: str) -> str:
    text = read_text(value, place)
    for word in re.findall(r"(?<!\{)\{(\w+)\}", text):
        if word not in _PLACEHOLDERS:
            name = f"{{{word}}}"
            name = name if name in without_secrets(text) else "a word in braces"
            raise InputError(
                f"{place}: {name} is unknown.{nearest(word, _PLACEHOLDERS)}"
                " A probe may hold {name}, {vmid} and {node}."
            )
    return text


def _read_url(value: object, place: str) -> str:
    url = _read_template(value, place)
    if not re.match(r"https?://[^/\s]", url, re.I):
        # Not shown: it may hold a password.
        raise InputError(f"{place}: expected a URL that begins with http:// or https://.")
    try:
        _port = urlsplit(re.sub(r"\{\w+\}", "1", url)).port
    except ValueError:
        raise InputError(
            f"{place}: cannot read the host and the port. In a password, write / as %2F, ? as %3F,"
            " # as %23, [ as %5B and ] as %5D."
        ) from None
    return url


def _read_host(value: object, place: str) -> str:
    host = _read_template(value, place)
    if re.search(r"[/@?#]", host):
        raise InputError(f"{place}: expected the name or address of a host. A URL goes in `url`.")
    return host


def _read_address(value: object, place: str) -> tuple[str | None, int]:
    host, _colon, port = _read_host(value, place).rpartition(":")
    return host.strip("[]") or None, _read_port(port, place)


def _read_port(value: object, place: str) -> int:
    port = read_count(value, place)
    if not 0 < port < 2**16:
        raise InputError(f"{place}: expected a port from 1 to 65535, got {port}.")
    return port


def _read_timeout(value: object, place: str) -> float:
    bare = tidied(value).replace(".", "", 1).isdecimal()
    seconds = read_number(value, place) if bare else read_duration(value, place)
    if not seconds:
        raise InputError(f"{place}: the timeout must be above 0, such as 5s.")
    return seconds
