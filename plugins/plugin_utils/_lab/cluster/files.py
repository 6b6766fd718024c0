"""The cluster's configuration files: HA resources, rules and groups."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from ....module_utils._model.cluster import Row, Version
from ....module_utils._model.config import Resource, Rule
from ....module_utils._model.snapshot import parse_resource, parse_rule
from . import releases

_T = TypeVar("_T")


class ConfigFile(Generic[_T]):
    """Sections as they are stored, and as parsed. A write costs the same whatever the size."""

    def __init__(self, kind: str, parse: Callable[[Row], _T]) -> None:
        self.rows: dict[str, Row] = {}
        self.parsed: dict[str, _T] = {}
        self._parse = parse
        self._digest = _hash({"file": kind})

    @property
    def digest(self) -> str:
        return f"{self._digest:040x}"

    def put(self, name: str, row: Row) -> None:
        if name in self.rows:
            self._digest ^= _hash(self.rows[name])
        self.rows[name], self.parsed[name] = row, self._parse(row)
        self._digest ^= _hash(row)

    def remove(self, name: str) -> None:
        if name in self.rows:
            self._digest ^= _hash(self.rows.pop(name))
            del self.parsed[name]


class RuleFile(ConfigFile[Rule]):
    def __init__(self) -> None:
        super().__init__("rules", parse_rule)
        self.by_resource: defaultdict[str, set[str]] = defaultdict(set)

    def put(self, name: str, row: Row) -> None:
        self._forget_members(name)
        super().put(name, row)
        for sid in self.parsed[name].resources:
            self.by_resource[sid].add(name)

    def remove(self, name: str) -> None:
        self._forget_members(name)
        super().remove(name)

    def _forget_members(self, name: str) -> None:
        for sid in self.parsed[name].resources if name in self.parsed else ():
            self.by_resource[sid].discard(name)

    def rewrite(self, version: Version) -> None:
        """A node writes the whole file, without the keys that it does not know."""
        if version < releases.AVOID_RULES:
            for name, row in list(self.rows.items()):
                self.put(name, as_known_to(version, row))

    def around(self, rule: Rule) -> list[Rule]:
        """This rule, in place of the stored one, and the rules that can bear on its check."""
        found, pending = {rule.name: rule}, [rule]
        while pending:
            names = {name for sid in pending.pop().resources for name in self.by_resource[sid]}
            for other in (self.parsed[name] for name in names - found.keys()):
                found[other.name] = other
                if not other.is_node_rule:
                    pending.append(other)
        return list(found.values())


class HaFiles:
    def __init__(self) -> None:
        self.resources: ConfigFile[Resource] = ConfigFile("resources", parse_resource)
        self.rules = RuleFile()
        self.groups: ConfigFile[Row] = ConfigFile("groups", dict)

    def rules_from_groups(self) -> Iterator[Row]:
        for name, group in self.groups.rows.items():
            sids = [sid for sid, one in self.resources.parsed.items() if one.group == name]
            if sids:
                yield {
                    "rule": f"ha-group-{name}",
                    "type": "node-affinity",
                    "resources": ",".join(sorted(sids)),
                    "nodes": group["nodes"],
                    "strict": group.get("restricted"),
                    "comment": group.get("comment") or f"Generated from HA group '{name}'.",
                }

    def migrate_groups(self) -> None:
        for row in list(self.rules_from_groups()):
            self.rules.put(row["rule"], without_none(row))
        for sid, row in list(self.resources.rows.items()):
            if "group" in row:
                stays = self.groups.rows.get(row["group"], {}).get("nofailback")
                changes = {"group": None, "failback": 0 if stays else row.get("failback")}
                self.resources.put(sid, without_none({**row, **changes}))
        for name in list(self.groups.rows):
            self.groups.remove(name)

    def request_state(self, sid: str, state: str) -> None:
        self.resources.put(sid, {**self.resources.rows[sid], "state": state})


def as_known_to(version: Version, rule: Row) -> Row:
    """To an older node, a negative node rule is a positive one."""
    if rule["type"] == "node-affinity" and version < releases.AVOID_RULES:
        return without_none({**rule, "affinity": None})
    return rule


def without_none(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if value is not None}


def digest_of(content: object) -> str:
    return f"{_hash({'content': content}):040x}"


def _hash(row: Row) -> int:
    text = repr(sorted(row.items())).encode(errors="backslashreplace")
    return int.from_bytes(hashlib.sha1(text, usedforsecurity=False).digest())
