"""Puts back the text of a state that 0.1.0 published, and whose types AWX has changed since."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._model.cluster import Cluster
from ..._policy.published import as_typed, is_retyped
from .ledger import CRS, Key, Stored, stored
from .progress import rollout_note

_TEXTS = ("rule", "resources", "nodes", "comment", "group")


class Restoration:
    """`8` may have been `010`. The cluster still has most of these texts, and says which."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.guessed: dict[str, str] = {}  # comments that it no longer has, by resource or rule

    def of(self, document: Mapping[str, Any]) -> dict[str, Any]:
        note, name = rollout_note(self._cluster), document["cluster"]
        return {
            **document,
            "id": as_typed(document["id"], [note.id if note else None]),
            "cluster": _name(name, self._cluster.name),
            "baseline": document["baseline"] and self._baseline(document["baseline"]),
            "ledger": self._ledger(document["ledger"]),
            "planned": self._ledger(document["planned"]),
            "steps": [{**row, "summary": row["summary"] or ""} for row in document["steps"]],
        }

    def _baseline(self, baseline: Mapping[str, Any]) -> dict[str, Any]:
        return {
            **baseline,
            "crs": self._stored(CRS, baseline["crs"]),
            "resources": [self._stored(("resource", r["sid"]), r) for r in baseline["resources"]],
            "rules": [self._stored(self._key("rule", r["rule"]), r) for r in baseline["rules"]],
        }

    def _ledger(self, ledger: Mapping[str, Any]) -> dict[str, Any]:
        now = {sid: guest.name for sid, guest in self._cluster.guests.items()}
        names = {sid: _name(name, now.get(sid)) for sid, name in ledger["guest_names"].items()}
        return {"writes": list(map(self._write, ledger["writes"])), "guest_names": names}

    def _write(self, row: Mapping[str, Any]) -> dict[str, Any]:
        key = self._key(row["kind"], row["name"])
        return {
            **row,
            "name": key[1],
            "before": self._stored(key, row["before"]),
            "ours": self._stored(key, row["ours"]),
            "pending": [self._stored(key, one) for one in row["pending"]],
        }

    def _key(self, kind: str, name: object) -> Key:
        return CRS if kind == "crs" else (kind, as_typed(name, self._cluster.rules))

    def _stored(self, key: Key, fields: Stored) -> Stored:
        if fields is None:
            return None
        now = stored(self._cluster, key) or {}
        texts = {
            name: as_typed(value, self._cluster.nodes if name == "nodes" else [now.get(name)])
            for name, value in fields.items()
            if key == CRS or name in _TEXTS
        }
        comment = fields.get("comment", "")
        if not isinstance(comment, str) and texts["comment"] != now.get("comment"):
            self.guessed[key[1]] = texts["comment"]
        return {**fields, **texts}


def _name(value: object, now: str | None) -> str | None:
    """None is also what an unknown name is saved as."""
    if now is not None and is_retyped(value, now):
        return now
    return None if value is None else as_typed(value, [])
