"""The record of a rollout's own writes, from which a rollback tells them from others'."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..._model.cluster import Cluster
from ..._model.id_ranges import unpack_ids
from ..._model.notes import Pins
from ..._model.snapshot import dump_resource, dump_rule
from ..._policy.comments import done_waiting, stood_up
from .progress import rollout_note

Stored = Mapping[str, Any] | None  # an object as the API stores it; None when it does not exist
Key = tuple[str, str]  # (crs, ""), (resource, sid) or (rule, name)

CRS: Key = ("crs", "")
PIN = "auto-rebalance"


@dataclass(frozen=True)
class LedgerEntry:
    before: Stored
    ours: Stored
    # Saved before the write, so it may or may not have happened. A list: None is a value here.
    pending: tuple[Stored, ...] = ()


@dataclass(frozen=True)
class Ledger:
    changes: Mapping[Key, LedgerEntry] = field(default_factory=dict)
    names: Mapping[str, str | None] = field(default_factory=dict)  # by sid: shows a reused id

    @property
    def made(self) -> dict[Key, LedgerEntry]:
        return {key: change for key, change in self.changes.items() if change.before != change.ours}

    def intending(self, have: Cluster, want: Cluster) -> Ledger:
        """Note the writes that will turn `have` into `want`."""
        # Later steps write the crs, and `caught_up` needs to know what it was.
        changes = {
            CRS: LedgerEntry(stored(have, CRS), stored(have, CRS)),
            **self.confirmed(have).changes,
        }
        names = dict(self.names)
        for key in _differences(have, want):
            old, new = stored(have, key), stored(want, key)
            change = changes.get(key, LedgerEntry(old, old))
            if key[0] == "resource" and not self.knows(have, key[1]):
                change = LedgerEntry(old, old)
                names.pop(key[1], None)
            changes[key] = replace(change, pending=(_carried(key, change.ours, old, new),))
            for sid in _subjects(key, old, new):
                if sid in have.guests:
                    names.setdefault(sid, have.guests[sid].name)
        return Ledger(changes, names)

    def confirmed(self, cluster: Cluster) -> Ledger:
        """Take as made the pending writes that the cluster shows."""
        changes = dict(self.changes)
        for key, change in self.changes.items():
            current = stored(cluster, key)
            if change.pending and _shows(key, change, current):
                changes[key] = LedgerEntry(change.before, change.pending[0])
            elif change.pending and key[0] == "rule" and _made_way(change, current):
                changes[key] = replace(change, ours=current)
        return replace(self, changes=changes)

    def caught_up(self, cluster: Cluster) -> Ledger:
        """Add what the notes say that the rollout wrote since this ledger was saved."""
        changes = dict(self.confirmed(cluster).changes)
        note = rollout_note(cluster)
        if note and CRS in changes:
            ours = {**(changes[CRS].ours or {}), **note.crs}
            changes[CRS] = LedgerEntry(changes[CRS].before, _without_unset(ours))
        pins = cluster.notes.get(Pins) or Pins()
        our_pins = unpack_ids(pins.rollout) | unpack_ids(pins.lasting)
        for sid, resource in cluster.resources.items():
            change = changes.get(("resource", sid))
            if change is None or change.ours is None or sid not in cluster.guests:
                continue
            # An unpinned one may be another's work, but undoing it only returns to the baseline.
            if cluster.guests[sid].vmid in our_pins or not resource.pinned:
                ours = {**change.ours, PIN: dump_resource(resource).get(PIN)}
                changes["resource", sid] = replace(change, ours=_without_unset(ours))
        return replace(self, changes=changes)

    def still_standing(self, cluster: Cluster) -> Ledger:
        """For a new rollout: forget the writes that never happened or have been undone."""
        changes = {
            key: LedgerEntry(change.before, change.ours)
            for key, change in self.confirmed(cluster).made.items()
            if stored(cluster, key) == change.ours
        }
        return Ledger(changes, self.names if changes else {})

    def knows(self, cluster: Cluster, sid: str) -> bool:
        """Whether the sid still means the guest that it meant when we wrote."""
        guest = cluster.guests.get(sid)
        if guest is None:
            return False
        # A guest on a node that is down has no name in the API.
        return guest.status == "unknown" or self.names.get(sid, guest.name) == guest.name


def stored(cluster: Cluster, key: Key) -> Stored:
    """Without the marks that a plan leaves when it is cut off."""
    kind, name = key
    if kind == "crs":
        return dict(cluster.crs.stored)
    if kind == "resource":
        resource = cluster.resources.get(name)
        return dump_resource(done_waiting(resource)) if resource else None
    return dump_rule(stood_up(cluster.rules[name])) if name in cluster.rules else None


def changed_fields(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return sorted(name for name in {*old, *new} if old.get(name) != new.get(name))


def members(rule: Stored) -> frozenset[str]:
    return frozenset(filter(None, rule["resources"].split(","))) if rule else frozenset()


def _differences(have: Cluster, want: Cluster) -> Iterator[Key]:
    if have.crs != want.crs:
        yield CRS
    for sid in changed_fields(have.resources, want.resources):
        yield "resource", sid
    for name in changed_fields(have.rules, want.rules):
        yield "rule", name


def _subjects(key: Key, old: Stored, new: Stored) -> frozenset[str]:
    return members(old) | members(new) if key[0] == "rule" else frozenset([key[1]])


def _carried(key: Key, ours: Stored, old: Stored, new: Stored) -> Stored:
    """Our version after a write, without the fields that others have edited meanwhile."""
    if key[0] == "rule" or ours is None or old is None or new is None:
        return new
    return _without_unset({**ours, **{name: new.get(name) for name in changed_fields(old, new)}})


def _shows(key: Key, change: LedgerEntry, current: Stored) -> bool:
    intended = change.pending[0]
    if current is None or intended is None:
        return current == intended
    if change.ours is None:
        return key[0] == "resource" or current == intended
    return all(current.get(n) == intended.get(n) for n in changed_fields(change.ours, intended))


def _made_way(change: LedgerEntry, current: Stored) -> bool:
    """A plan may first shrink a rule to the members that it keeps."""
    if current is None or change.ours is None:
        return False
    kept = members(change.ours) & members(change.pending[0])
    return changed_fields(change.ours, current) == ["resources"] and members(current) == kept


def _without_unset(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
