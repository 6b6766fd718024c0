"""HA resources."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import Any

from ....module_utils._model.cluster import Row
from ..cluster import releases
from ..cluster.world import Refusal
from . import sections
from .groups import uses_groups
from .parameters import (
    COMMENT,
    CONFIG_ID,
    COUNT,
    DIGEST,
    FLAG,
    KEYS,
    NODE,
    SID_OR_VMID,
    Schema,
    one_of,
    required,
)
from .routing import Call, Route

_FIELDS: Schema = {
    "state": one_of("started", "stopped", "enabled", "disabled", "ignored"),
    "comment": COMMENT,
    "group": CONFIG_ID,
    "max_restart": COUNT,
    "max_relocate": COUNT,
    "failback": replace(FLAG, since=releases.RULES),
    "auto-rebalance": replace(FLAG, since=releases.PINS),
}
_TYPE = one_of("ct", "vm")


def check_not_in_error(call: Call, sid: str) -> None:
    service = call.stack.status.services.get(sid)
    if service and service.state == "error":
        raise Refusal(f"service '{sid}' in error state, must be disabled and fixed first")


def _sid(call: Call) -> str:
    sid: str = call.params["sid"]
    if not sid.isdigit():
        return sid
    guest = call.world.guest_by_id(sid)
    if guest is None:
        raise Refusal(f"unable to detect SID from VMID - VM/CT {sid} does not exist")
    return guest.spec.sid


def _shown(row: Row, digest: str) -> dict[str, Any]:
    return {**sections.shown(row, digest), "type": row["sid"].partition(":")[0]}


def _index(call: Call) -> list[dict[str, Any]]:
    file, prefix = call.world.files.resources, call.params.get("type") or ""
    digest = file.digest
    return [_shown(row, digest) for sid, row in file.rows.items() if sid.startswith(prefix)]


def _read(call: Call) -> dict[str, Any]:
    file, sid = call.world.files.resources, _sid(call)
    if sid not in file.rows:
        raise Refusal(f"no such resource '{sid}'")
    return _shown(file.rows[sid], file.digest)


def _create(call: Call) -> None:
    call.need_quorum()
    sid = _sid(call)
    kind, _mark, vmid = sid.partition(":")
    if (call.params.get("type") or kind) != kind:
        raise Refusal("types does not match")
    if kind not in _TYPE.enum:
        raise Refusal(f"unknown section type '{kind}'")
    if not re.fullmatch(r"[1-9][0-9]+", vmid):
        raise Refusal("invalid VMID")
    guest = call.world.guest_by_id(vmid)
    if guest is None:
        raise Refusal(f"resource '{sid}' does not exist in cluster")
    if guest.spec.sid != sid:
        wanted = "VM" if kind == "vm" else "container"
        raise Refusal(f"resource '{sid}' - guest with ID {vmid} is not a {wanted}")
    _check_group(call)
    with call.locked("create resource failed"):
        if sid in call.world.files.resources.rows:
            raise Refusal(f"resource ID '{sid}' already defined")
        _store(call, sid, {"sid": sid}, [])


def _update(call: Call) -> None:
    file, sid = call.world.files.resources, _sid(call)
    _check_group(call)
    if call.params.get("state") != "disabled":
        check_not_in_error(call, sid)
    with call.locked("update resources config failed"):
        sections.check_digest(file, call.params.get("digest"))
        if sid not in file.rows:
            raise Refusal(f"no such resource '{sid}'")
        deleted = call.params.get("delete") or []
        sections.check_deletion(deleted, _FIELDS, call.host.version)
        _store(call, sid, file.rows[sid], deleted)


def _store(call: Call, sid: str, old: Row, deleted: list[str]) -> None:
    file, changes = call.world.files.resources, sections.given(call.params, _FIELDS)
    sections.check_values(changes)
    file.put(sid, sections.stored({**old, **changes}, deleted))
    if max(changes.get("comment", ""), default="") > "\xff":
        # One wide character makes Perl write the whole file as UTF-8; it is read as Latin-1.
        for name, row in list(file.rows.items()):
            if "comment" in row:
                garbled = row["comment"].encode(errors="replace").decode("latin-1")
                file.put(name, {**row, "comment": garbled})


def _check_group(call: Call) -> None:
    group = call.params.get("group")
    if group and not uses_groups(call):
        raise Refusal("invalid parameter 'group': ha groups have been migrated to rules")
    if group and group not in call.world.files.groups.rows:
        raise Refusal(f"HA group '{group}' does not exist")


def _delete(call: Call) -> None:
    files, sid = call.world.files, _sid(call)
    if sid not in files.resources.rows:
        raise Refusal(f"cannot delete service '{sid}', not HA managed!")
    with call.locked("delete resource failed"):
        files.resources.remove(sid)
        if call.params.get("purge", call.host.version >= releases.PURGE):
            for name in list(files.rules.by_resource[sid]):
                if others := ",".join(sorted(files.rules.parsed[name].resources - {sid})):
                    files.rules.put(name, {**files.rules.rows[name], "resources": others})
                else:
                    files.rules.remove(name)
            files.rules.rewrite(call.host.version)


def _move(how: str, call: Call) -> dict[str, Any]:
    sid, node, view = _sid(call), call.params["node"], call.stack.view
    if not call.stack.manages(sid):
        raise Refusal(f"resource '{sid}' is not HA managed")
    check_not_in_error(call, sid)
    with call.locked():
        call.stack.queue(how, sid, node)
    notes = {
        "blocking-resources": view.blockers(sid, node),
        "comigrated-resources": view.partners(sid),
    }
    return {"sid": sid, "requested-node": node, **{k: v for k, v in notes.items() if v}}


_PATH = "/cluster/ha/resources"
_NEW = {**_FIELDS, "sid": required(SID_OR_VMID), "type": _TYPE}
_CHANGES = {**_FIELDS, "delete": KEYS, "digest": DIGEST}
_PURGE = {"purge": replace(FLAG, since=releases.PURGE)}
_TARGET = {"node": required(NODE)}
ROUTES = [
    Route(f"GET {_PATH}", _index, "Sys.Audit", {"type": _TYPE}),
    Route(f"POST {_PATH}", _create, "Sys.Console", _NEW),
    Route(f"GET {_PATH}/{{sid}}", _read, "Sys.Audit"),
    Route(f"PUT {_PATH}/{{sid}}", _update, "Sys.Console", _CHANGES),
    Route(f"DELETE {_PATH}/{{sid}}", _delete, "Sys.Console", _PURGE),
    Route(f"POST {_PATH}/{{sid}}/migrate", partial(_move, "migrate"), "Sys.Console", _TARGET),
    Route(f"POST {_PATH}/{{sid}}/relocate", partial(_move, "relocate"), "Sys.Console", _TARGET),
]
