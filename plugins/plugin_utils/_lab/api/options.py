"""The datacenter options."""

from __future__ import annotations

from typing import Any

from ....module_utils._model.cluster import Row
from . import options_file
from .parameters import KEYS
from .routing import Call, Route


def _read(call: Call) -> dict[str, Any]:
    options = options_file.read(call.world, call.host.version)
    tags = {"allowed-tags": _allowed_tags(call, options)}
    if not call.who.may("Sys.Audit"):
        return {key: options[key] for key in ("console", "tag-style") if key in options} | tags
    return {"description": "", "mac_prefix": options_file.MAC_PREFIX, **options, **tags}


def _allowed_tags(call: Call, options: Row) -> list[str]:
    access, privileged = options.get("user-tag-access", {}), call.who.may("Sys.Modify")
    policy = "free" if privileged else access.get("user-allow", "free")
    tags = set() if policy == "none" else set(access.get("user-allow-list", ()))
    if policy in ("free", "existing"):
        for spec in (guest.spec for guest in call.world.guests.values() if guest.spec.tags):
            if privileged or call.who.may("VM.Audit", f"/vms/{spec.vmid}"):
                tags.update(spec.tags)
    return sorted(tags.difference(options.get("registered-tags", ())))


def _write(call: Call) -> None:
    changes = dict(call.params)
    deleted = dict.fromkeys(changes.pop("delete", None) or ())
    with call.locked(lock="file-datacenter_cfg"):
        options = options_file.read(call.world, call.host.version)
        options_file.store(call.world, options_file.as_text({**options, **changes, **deleted}))


ROUTES = [
    Route("GET /cluster/options", _read),
    Route("PUT /cluster/options", _write, "Sys.Modify", {**options_file.OPTIONS, "delete": KEYS}),
]
