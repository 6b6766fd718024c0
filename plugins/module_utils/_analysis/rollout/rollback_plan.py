"""Which of a rollout's writes a rollback can take back, and why it leaves the others."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..._model.cluster import Cluster
from ..._model.config import AUTO_REBALANCE, Crs, Resource, Rule
from ..._model.phrases import listing
from ..._model.power import present_state, why_ha_is_needed
from ..._model.rules import check_rules, effective_rules
from ..._model.snapshot import parse_resource, parse_rule
from ..._policy.comments import stood_up
from ..._policy.plan import expected_moves
from ..._policy.selectors import vmid_of
from .ledger import CRS, Key, Ledger, LedgerEntry, changed_fields, stored

_Kept = TypeVar("_Kept")


@dataclass(frozen=True)
class Reversal:
    want: Cluster
    skipped: Mapping[Key, str]  # why

    def skipped_rows(self) -> list[dict[str, str]]:
        return [
            {"kind": kind, "name": name or kind, "reason": why}
            for (kind, name), why in sorted(self.skipped.items())
        ]


def reversal(cluster: Cluster, ledger: Ledger, balancer_on: bool) -> Reversal:
    ledger = ledger.confirmed(cluster)
    unsafe: dict[Key, str] = {}
    while True:
        attempt = _Attempt(cluster, ledger, unsafe)
        want = attempt.wanted(balancer_on)
        more = {key: why for key, why in _hazards(cluster, want).items() if key not in unsafe}
        if not more:
            return Reversal(want, attempt.skipped)
        unsafe |= more


def _hazards(have: Cluster, want: Cluster) -> dict[Key, str]:
    changed = changed_fields(have.rules, want.rules)
    conflicts = check_rules(want.rules.values(), want.nodes)
    if refused := [name for name in changed if name in conflicts]:
        return {("rule", name): "Proxmox would refuse its earlier form now" for name in refused}
    hazards: dict[Key, str] = {}
    moves = expected_moves(have, want)
    for sid in {move.sid for move in moves if move.how == "relocate"}:
        if not have.guests[sid].running:
            continue
        why = f"undoing it would restart {have.label(sid)}"
        rules = effective_rules(want)
        related = rules.group(sid) | rules.rivals(sid)
        for name in changed:
            forms = [side.rules[name] for side in (have, want) if name in side.rules]
            if any(related & form.resources for form in forms):
                hazards["rule", name] = why
        if not hazards:
            hazards["resource", sid] = why
    return hazards


class _Attempt:
    def __init__(self, cluster: Cluster, ledger: Ledger, unsafe: Mapping[Key, str]) -> None:
        self.cluster, self.ledger = cluster, ledger
        self.skipped = dict(unsafe)
        self.changes = {key: change for key, change in ledger.made.items() if key not in unsafe}

    def wanted(self, balancer_on: bool) -> Cluster:
        resources = {**self.cluster.resources}
        for sid, change in self._of_kind("resource").items():
            _put(resources, sid, self._resource(sid, change))
        rules = {**self.cluster.rules}
        for name, rule in self.cluster.rules.items():
            if ("rule", name) in self.ledger.changes and ("rule", name) not in self.skipped:
                rules[name] = stood_up(rule)
        for name, change in self._of_kind("rule").items():
            _put(rules, name, self._rule(name, change, resources))
        self._keep_members(rules, resources)
        self._keep_confinement(rules, resources)
        return replace(self.cluster, crs=self._crs(balancer_on), resources=resources, rules=rules)

    def _of_kind(self, wanted: str) -> dict[str, LedgerEntry]:
        return {name: change for (kind, name), change in self.changes.items() if kind == wanted}

    def _crs(self, balancer_on: bool) -> Crs:
        present = self.cluster.crs.stored
        change = self.ledger.changes.get(CRS, LedgerEntry(present, present))
        before = change.before or {}
        # Whoever touched the switch last, the rollback decides it.
        ours = {**(change.ours or {}), AUTO_REBALANCE: present.get(AUTO_REBALANCE)}
        crs = Crs().updated(self._reverted(CRS, before, ours, present))
        return crs if balancer_on else crs.switched_off()

    def _reverted(
        self,
        key: Key,
        before: Mapping[str, Any],
        ours: Mapping[str, Any],
        present: Mapping[str, Any],
    ) -> dict[str, Any]:
        written = changed_fields(before, ours)
        edited = [n for n in written if present.get(n) not in (ours.get(n), before.get(n))]
        if edited:
            self.skipped[key] = f"somebody has since changed its {listing(edited)}"
        return {**present, **{name: before.get(name) for name in written if name not in edited}}

    def _resource(self, sid: str, change: LedgerEntry) -> Resource | None:
        key, present = ("resource", sid), self.cluster.resources.get(sid)
        row = stored(self.cluster, key)
        if row is not None and row == change.before:
            return present
        if not self.ledger.knows(self.cluster, sid):
            return self._skip(key, self._fate(sid), present)
        if change.before is None:
            ours = _without_power(parse_resource(change.ours or {}))
            if row and _without_power(parse_resource(row)) != ours:
                return self._skip(key, "somebody has edited it since", present)
            if present and (why := why_ha_is_needed(self.cluster, sid)):
                return self._skip(key, why, present)
            return None
        if change.ours is None and present is None:
            return self._in_present_power_state(parse_resource(change.before), None)
        if change.ours is None or row is None:
            return self._skip(key, "somebody has since added or removed it", present)
        earlier = parse_resource(self._reverted(key, change.before, change.ours, row))
        return self._in_present_power_state(earlier, present)

    def _in_present_power_state(
        self, earlier: Resource, present: Resource | None
    ) -> Resource | None:
        guest = self.cluster.guests[earlier.sid]
        if not earlier.managed or (present and present.state == earlier.state):
            return earlier
        if (now := present_state(guest)) is None:
            return self._skip(("resource", guest.sid), "its power state is unknown", present)
        if guest.running == (earlier.requested == "started"):
            return earlier
        stays = "running" if guest.running else "stopped"
        self.skipped["resource", guest.sid] = f"it stays {stays}; the rest is restored"
        return replace(earlier, state=present.state if present else now)

    def _fate(self, sid: str) -> str:
        vmids = {guest.vmid for guest in self.cluster.guests.values()}
        if vmid_of(sid) not in vmids:
            return "the guest has been deleted"
        return f"its id is reused: the guest is no longer {self.ledger.names.get(sid) or sid}"

    def _rule(
        self, name: str, change: LedgerEntry, resources: Mapping[str, Resource]
    ) -> Rule | None:
        key, present = ("rule", name), self.cluster.rules.get(name)
        # Deleting a guest takes it out of its rules; that is nobody's edit of the rule.
        ours = _narrowed(change.ours, self.cluster.resources)
        if stored(self.cluster, key) == change.before:
            return present and stood_up(present)
        if _narrowed(stored(self.cluster, key), self.cluster.resources) != ours:
            return self._skip(key, "somebody has edited it since", present)
        known = {sid: one for sid, one in resources.items() if self.ledger.knows(self.cluster, sid)}
        earlier = _narrowed(change.before, known)
        if change.before and (earlier is None or earlier != parse_rule(change.before)):
            self.skipped[key] = "restored without the guests that are gone"
        return earlier

    def _keep_members(self, rules: Mapping[str, Rule], resources: dict[str, Resource]) -> None:
        """Removing a resource would edit each rule that still holds it."""
        for rule in rules.values():
            for sid in rule.resources & self.cluster.resources.keys() - resources.keys():
                resources[sid] = self.cluster.resources[sid]
                self.skipped["resource", sid] = f"the rule {rule.name} holds it"

    def _keep_confinement(self, rules: dict[str, Rule], resources: Mapping[str, Resource]) -> None:
        """Without its strict rule, HA could recover a guest of ours where it cannot start."""
        stay = {
            sid: resources[sid]
            for sid, change in self._of_kind("resource").items()
            if change.before is None and sid in resources and self.ledger.knows(self.cluster, sid)
        }
        for name, rule in self.cluster.rules.items():
            if name not in rules and rule.strict and (held := rule.resources & stay.keys()):
                rules[name] = replace(rule, resources=frozenset(held))
                self.skipped["rule", name] = f"it confines {listing(sorted(held))}, still in HA"

    def _skip(self, key: Key, why: str, present: _Kept) -> _Kept:
        self.skipped[key] = why
        return present


def _put(objects: dict[str, Any], name: str, value: object) -> None:
    if value is None:
        objects.pop(name, None)
    else:
        objects[name] = value


def _without_power(resource: Resource) -> Resource:
    """Starting or stopping an HA guest rewrites its state."""
    return (
        replace(resource, state=None) if resource.requested in ("started", "stopped") else resource
    )


def _narrowed(row: Mapping[str, Any] | None, resources: Mapping[str, Resource]) -> Rule | None:
    if row is None:
        return None
    rule = parse_rule(row)
    members = frozenset(rule.resources & resources.keys())
    return replace(rule, resources=members) if members else None
