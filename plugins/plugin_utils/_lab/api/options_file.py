"""datacenter.cfg. Reading drops what the node does not understand, and writing starts from that."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

from ....module_utils._model import config
from ....module_utils._model.cluster import Row, Version
from ..cluster import releases
from ..cluster.settings import NEWEST
from ..cluster.world import World
from .parameters import (
    AMOUNT,
    CIDR,
    FLAG,
    INTEGER,
    TEXT,
    Param,
    Schema,
    one_of,
    property_string,
    required,
)

MAC_PREFIX = "BC:24:11"
_UNESCAPED = "".join(chr(code) for code in range(32, 127) if chr(code) not in "%:")


def _crs(version: Version) -> Schema:
    if version < releases.BALANCER:
        return {config.MODE: one_of("basic", "static"), config.REBALANCE_ON_START: FLAG}
    share = replace(AMOUNT, maximum=100 if version >= releases.PINS else 1)
    tuning = {
        config.THRESHOLD: share,
        config.MARGIN: share,
        config.HOLD_DURATION: AMOUNT,
        config.METHOD: one_of("bruteforce", "topsis"),
    }
    return {
        config.MODE: one_of("basic", "static", "dynamic"),
        config.REBALANCE_ON_START: FLAG,
        config.AUTO_REBALANCE: FLAG,
        **{key: replace(one, requires=config.AUTO_REBALANCE) for key, one in tuning.items()},
    }


def _texts(keys: str) -> Param:
    return property_string(dict.fromkeys(keys.split(), TEXT))


_TRAFFIC = property_string(
    {"type": required(one_of("secure", "insecure")), "network": CIDR}, default_key="type"
)
_SHUTDOWN = required(one_of("freeze", "failover", "conditional", "migrate"))
OPTIONS: Schema = {
    **dict.fromkeys(("bwlimit", "email_from", "http_proxy", "keyboard", "language"), TEXT),
    **dict.fromkeys(("mac_prefix", "registered-tags"), TEXT),
    **dict.fromkeys(("description", "consent-text"), Param(max_length=65536)),
    "console": one_of("applet", "vv", "html5", "xtermjs"),
    "crs": property_string(_crs),
    "fencing": one_of("watchdog", "hardware", "both"),
    "ha": property_string({"shutdown_policy": _SHUTDOWN}),
    "location": _texts("latitude longitude name"),
    "max_workers": Param("integer", minimum=1),
    "migration": _TRAFFIC,
    "migration_unsecure": FLAG,
    "next-id": property_string({"lower": INTEGER, "upper": INTEGER}),
    "notify": _texts(
        "fencing package-updates replication"
        " target-fencing target-package-updates target-replication"
    ),
    "replication": _TRAFFIC,
    "tag-style": _texts("case-sensitive color-map ordering shape"),
    "u2f": _texts("appid origin"),
    "user-tag-access": _texts("user-allow user-allow-list"),
    "webauthn": _texts("allow-subdomains id origin rp"),
}


def read(world: World, version: Version) -> dict[str, Any]:
    # A scheduler option that only the snapshot has is from a release later than the lab's.
    later = frozenset(world.origin.crs.stored.keys() - _crs(NEWEST).keys())
    return dict(_parsed(world.options_text, version, later))


def store(world: World, text: str) -> None:
    world.options_text = text
    world.set_options(read(world, NEWEST))


def as_text(options: Row) -> str:
    values = {key: value for key, value in options.items() if value not in (None, "", {}, [])}
    if str(values.get("mac_prefix")).upper() == MAC_PREFIX:
        del values["mac_prefix"]
    description = str(values.pop("description", ""))
    # Perl takes "0" for nothing, and drops empty lines at the end.
    notes = description.rstrip("\n").split("\n") if description.strip("\n") else []
    comments = [f"#{quote(line, _UNESCAPED, errors='replace')}" for line in notes]
    lines = [f"{key}: {_spelled(key, value)}" for key, value in sorted(values.items())]
    return "\n".join([*(comments if description != "0" else ()), "", *lines, ""])


def _spelled(key: str, value: object) -> str:
    if isinstance(value, list):
        return ";".join(sorted(value))
    if not isinstance(value, Mapping):
        return "html5" if (key, value) == ("console", "applet") else str(value)
    first = [value["type"]] if "type" in value else []
    rest = (f"{k}={_spelled(k, item)}" for k, item in sorted(value.items()) if k != "type")
    return ",".join([*first, *rest])


@lru_cache(maxsize=8)
def _parsed(text: str, version: Version, later: frozenset[str]) -> Row:
    schema = {**OPTIONS, "crs": property_string({**_crs(version), **dict.fromkeys(later, TEXT)})}
    options: dict[str, Any] = {}
    for key, value in re.findall(r"^(\S+?):[ \t]*(\S.*?)[ \t\r]*$", text, re.MULTILINE):
        with suppress(KeyError, ValueError):
            typed = schema[key].read(key, value, version)
            options[key] = value if schema[key].type == "integer" else typed
    if notes := re.findall(r"^#(.*)$", text, re.MULTILINE):
        options["description"] = "".join(f"{unquote(line)}\n" for line in notes)
    if options.get("console") == "applet":
        options["console"] = "html5"
    if "migration_unsecure" in options:
        kind = "insecure" if options["migration_unsecure"] else "secure"
        options.setdefault("migration", {"type": kind})
    access = options.get("user-tag-access", {})
    for holder, key in ((options, "registered-tags"), (access, "user-allow-list")):
        if key in holder:
            holder[key] = holder[key].split(";")
    return options
