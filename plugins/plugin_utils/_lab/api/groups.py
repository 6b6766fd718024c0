"""HA groups, which rules replaced in Proxmox VE 9."""

from __future__ import annotations

from typing import Any

from ....module_utils._model.cluster import Row
from ..cluster import releases
from ..cluster.world import Refusal
from . import sections
from .parameters import COMMENT, CONFIG_ID, DIGEST, FLAG, HA_NODES, KEYS, one_of, required
from .routing import Call, Route

_FIELDS = {"nodes": HA_NODES, "restricted": FLAG, "nofailback": FLAG, "comment": COMMENT}


def uses_groups(call: Call) -> bool:
    return call.host.version < releases.RULES or bool(call.world.files.groups.rows)


def _groups(call: Call, action: str) -> dict[str, Row]:
    if not uses_groups(call):
        raise Refusal(f"cannot {action}: ha groups have been migrated to rules")
    return call.world.files.groups.rows


def _existing(call: Call, action: str) -> Row:
    name = call.params["group"]
    if name not in _groups(call, action):
        raise Refusal(f"no such ha group '{name}'")
    return call.world.files.groups.rows[name]


def _index(call: Call) -> list[dict[str, Any]]:
    digest = call.world.files.groups.digest
    return [sections.shown(row, digest) for row in _groups(call, "index groups").values()]


def _read(call: Call) -> dict[str, Any]:
    return sections.shown(_existing(call, "read group"), call.world.files.groups.digest)


def _create(call: Call) -> None:
    name, groups = call.params["group"], _groups(call, "create group")
    with call.locked("create group failed"):
        if name in groups:
            raise Refusal(f"ha group ID '{name}' already defined")
        _store(call, {"group": name, "type": "group"})


def _update(call: Call) -> None:
    old = _existing(call, "update group")
    with call.locked("update group failed"):
        sections.check_digest(call.world.files.groups, call.params.get("digest"))
        _store(call, old)


def _store(call: Call, old: Row) -> None:
    changes, deleted = sections.given(call.params, _FIELDS), call.params.get("delete") or []
    sections.check_values(changes)
    sections.check_deletion(deleted, _FIELDS, call.host.version, ["nodes"])
    if "nodes" in changes:
        changes["nodes"] = sections.node_list(changes["nodes"])
    call.world.files.groups.put(old["group"], sections.stored({**old, **changes}, deleted))


def _delete(call: Call) -> None:
    name, files = _existing(call, "delete group")["group"], call.world.files
    with call.locked("delete group failed"):
        for sid, resource in files.resources.parsed.items():
            if resource.group == name:
                raise Refusal(f"ha group is used by service '{sid}'")
        files.groups.remove(name)


_PATH = "/cluster/ha/groups"
_NEW = {"group": required(CONFIG_ID), "nodes": required(HA_NODES), "type": one_of("group")}
_CHANGES = {**_FIELDS, "delete": KEYS, "digest": DIGEST}
ROUTES = [
    Route(f"GET {_PATH}", _index, "Sys.Audit"),
    Route(f"POST {_PATH}", _create, "Sys.Console", {**_FIELDS, **_NEW}),
    Route(f"GET {_PATH}/{{group}}", _read, "Sys.Audit"),
    Route(f"PUT {_PATH}/{{group}}", _update, "Sys.Console", _CHANGES),
    Route(f"DELETE {_PATH}/{{group}}", _delete, "Sys.Console"),
]
