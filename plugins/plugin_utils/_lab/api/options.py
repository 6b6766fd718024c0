"""The datacenter options."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ....module_utils._model import config
from ....module_utils._model.cluster import Version
from ..cluster import releases
from .parameters import (
    AMOUNT,
    CIDR,
    FLAG,
    INTEGER,
    KEYS,
    TEXT,
    Param,
    Schema,
    one_of,
    property_string,
    required,
)
from .routing import Call, Route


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
_OPTIONS: Schema = {
    **dict.fromkeys(("bwlimit", "email_from", "http_proxy", "keyboard", "language"), TEXT),
    **dict.fromkeys(("mac_prefix", "registered-tags"), TEXT),
    **dict.fromkeys(("description", "consent-text"), Param(max_length=65536)),
    "console": one_of("applet", "vv", "html5", "xtermjs"),
    "crs": property_string(_crs),
    "delete": KEYS,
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


def _read(call: Call) -> dict[str, Any]:
    options = call.world.options
    if not call.who.may("Sys.Audit"):
        shown: dict[str, Any] = {
            key: options[key] for key in ("console", "tag-style") if key in options
        }
        return {**shown, "allowed-tags": []}
    return {"description": "", "mac_prefix": "BC:24:11", **options, "allowed-tags": []}


def _write(call: Call) -> None:
    changes = dict(call.params)
    deleted = changes.pop("delete", None) or ()
    with call.locked(lock="file-datacenter_cfg"):
        options = dict(call.world.options)
        if "registered-tags" in options:
            options["registered-tags"] = sorted(options["registered-tags"])
        options.update({key: _stored(key, value) for key, value in changes.items()})
        kept = {key: value for key, value in options.items() if value not in (None, "", {})}
        call.world.set_options({key: kept[key] for key in kept if key not in deleted})


def _stored(key: str, value: Any) -> Any:
    if value is None or value == "":
        return None
    if key == "description":
        # It is kept as comment lines: each ends in a newline, and empty last ones are lost.
        return value.rstrip("\n") and value.rstrip("\n") + "\n"
    if key == "registered-tags":
        return value.split(";")
    return str(value) if key == "max_workers" else value


ROUTES = [
    Route("GET /cluster/options", _read),
    Route("PUT /cluster/options", _write, "Sys.Modify", _OPTIONS),
]
