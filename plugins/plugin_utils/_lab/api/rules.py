"""HA rules."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import unquote_to_bytes

from ....module_utils._model.cluster import Row
from ....module_utils._model.config import Rule
from ....module_utils._model.rules import check_rules
from ....module_utils._model.snapshot import parse_rule
from ..cluster import releases
from ..cluster.world import Refusal
from . import sections
from .parameters import (
    COMMENT,
    CONFIG_ID,
    DIGEST,
    FLAG,
    HA_NODES,
    KEYS,
    SID,
    TEXT,
    Schema,
    listed,
    one_of,
    required,
)
from .routing import Call, Route
from .rule_errors import worded

_AFFINITY = one_of("positive", "negative")
_COMMON = {"resources": listed(SID), "comment": COMMENT, "disable": FLAG}
_FIELDS: Mapping[str, Schema] = {
    "node-affinity": {
        **_COMMON,
        "nodes": HA_NODES,
        "strict": FLAG,
        "affinity": replace(_AFFINITY, since=releases.AVOID_RULES),
    },
    "resource-affinity": {**_COMMON, "affinity": _AFFINITY},
}
_NEEDED = {"node-affinity": ("resources", "nodes"), "resource-affinity": ("resources", "affinity")}
_TYPE = one_of(*_FIELDS)


def _shown(call: Call, row: Row, order: int, causes: Collection[str]) -> dict[str, Any]:
    file = call.world.files.rules
    shown = {**sections.shown(row, file.digest, " "), "order": order}
    if row["type"] == "node-affinity":
        shown.setdefault("affinity", "positive")
        if call.host.version < releases.AVOID_RULES:
            del shown["affinity"]
    if causes:
        shown["errors"] = worded(file, file.parsed[row["rule"]], causes)
    return shown


def _causes(call: Call, rule: Rule) -> list[str]:
    related = call.world.files.rules.around(rule)
    return check_rules(related, call.stack.status.node_status).get(rule.name, [])


def _index(call: Call) -> list[dict[str, Any]]:
    files, kind, sid = call.world.files, call.params.get("type"), call.params.get("resource")
    blamed = check_rules(files.rules.parsed.values(), call.stack.status.node_status)
    return [
        _shown(call, row, order, blamed.get(row["rule"], ()))
        for order, row in enumerate([*files.rules.rows.values(), *files.rules_from_groups()], 1)
        if kind in (None, row["type"]) and (not sid or sid in row["resources"].split(","))
    ]


def _read(call: Call) -> dict[str, Any]:
    files, name = call.world.files, call.params["rule"]
    if name in files.rules.rows:
        return _shown(call, files.rules.rows[name], 1, _causes(call, files.rules.parsed[name]))
    for row in files.rules_from_groups():
        if row["rule"] == name:
            return _shown(call, row, 1, ())
    raise Refusal(f"no such ha rule '{name}'")


def _create(call: Call) -> None:
    call.need_quorum()
    _check_migrated(call, "create")
    name = call.params["rule"]
    with call.locked("create ha rule failed"):
        if name in call.world.files.rules.rows:
            raise Refusal(f"HA rule '{name}' already defined")
        _store(call, {"rule": name, "type": call.params["type"]}, [])


def _update(call: Call) -> None:
    _check_migrated(call, "update")
    file, name, kind = call.world.files.rules, call.params["rule"], call.params["type"]
    with call.locked("update HA rules failed"):
        sections.check_digest(file, call.params.get("digest"))
        if name not in file.rows:
            raise Refusal(f"HA rule '{name}' does not exist")
        if file.rows[name]["type"] != kind:
            raise Refusal("unexpected property 'type'")
        deleted = call.params.get("delete") or []
        sections.check_deletion(deleted, _FIELDS[kind], call.host.version, _NEEDED[kind])
        _store(call, file.rows[name], deleted)


def _delete(call: Call) -> None:
    with call.locked("delete ha rule failed"):
        call.world.files.rules.remove(call.params["rule"])
        call.world.files.rules.rewrite(call.host.version)


def _check_migrated(call: Call, action: str) -> None:
    if call.world.files.groups.rows:
        raise Refusal(f"cannot {action} ha rule: ha groups have not been migrated yet")


def _store(call: Call, old: Row, deleted: list[str]) -> None:
    file, changes = call.world.files.rules, _changes(call)
    for key in deleted:
        if key in changes:
            raise Refusal(f"cannot set and delete property '{key}' at the same time!")
    row = sections.stored({**old, **changes}, deleted)
    rule = parse_rule(row)
    if causes := _causes(call, rule):
        errors = sorted(worded(file, rule, causes).items())
        lines = (f"{key}: {', '.join(texts)}" for key, texts in errors)
        raise Refusal("\n".join([f"400 Rule '{rule.name}' is invalid.", *lines]))
    file.put(rule.name, row)
    file.rewrite(call.host.version)


def _changes(call: Call) -> dict[str, Any]:
    world, changes = call.world, sections.given(call.params, _FIELDS[call.params["type"]])
    if not changes.get("disable"):
        changes.pop("disable", None)
    sections.check_values(changes)
    if "resources" in changes:
        sids = changes["resources"]
        _check_members("resource", sids, world.files.resources.rows, "unmanaged")
        changes["resources"] = ",".join(sorted(set(sids)))
    if "nodes" in changes:
        nodes = [item.partition(":")[0] for item in changes["nodes"]]
        _check_members("node", nodes, world.hosts, "non-existent")
        changes["nodes"] = sections.node_list(changes["nodes"])
    if "comment" in changes:
        try:
            raw = changes["comment"].encode("latin-1")
        except UnicodeEncodeError:
            raise Refusal("Wide character") from None
        changes["comment"] = unquote_to_bytes(raw).decode(errors="replace")
    return changes


def _check_members(kind: str, names: Iterable[str], known: Row, adjective: str) -> None:
    if not names:
        raise Refusal(f"no {kind}s were specified")
    if unknown := sorted({name for name in names if name not in known}):
        raise Refusal(f"cannot use {adjective} {kind}(s) {', '.join(unknown)}.")


_NEW = {
    kind: {**fields, **{key: required(fields[key]) for key in _NEEDED[kind]}}
    for kind, fields in _FIELDS.items()
}
_CHANGES = {"type": required(_TYPE), "delete": KEYS, "digest": DIGEST}
_IDENTITY = {"rule": required(CONFIG_ID), "type": required(_TYPE)}
_PATH = "/cluster/ha/rules"
ROUTES = [
    replace(route, since=releases.RULES)
    for route in (
        Route(f"GET {_PATH}", _index, "Sys.Audit", {"type": _TYPE, "resource": TEXT}),
        Route(f"POST {_PATH}", _create, "Sys.Console", _IDENTITY, _NEW),
        Route(f"GET {_PATH}/{{rule}}", _read, "Sys.Audit"),
        Route(f"PUT {_PATH}/{{rule}}", _update, "Sys.Console", _CHANGES, _FIELDS),
        Route(f"DELETE {_PATH}/{{rule}}", _delete, "Sys.Console"),
    )
]
