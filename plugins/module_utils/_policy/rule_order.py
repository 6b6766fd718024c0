"""An order of rule writes in which Proxmox accepts each one.

Whatever fits is written first, and deletions come last, so that guests are seldom without a
rule. For the rest, other rules make way. That always ends, because node rules, then keep-together
rules in Proxmox's grouping order, then keep-apart rules is an order in which every beginning of
a feasible set is feasible, and a finished rule only makes way for one that is ahead of it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from .._model.cluster import Cluster
from .._model.config import Rule
from .._model.errors import RefusedError
from .._model.phrases import listing
from .comments import disabled_for_now
from .rule_index import RuleIndex
from .writes import RuleWrite


def order_rule_writes(have: Cluster, want: Cluster) -> list[RuleWrite]:
    changed = [n for n in {**have.rules, **want.rules} if have.rules.get(n) != want.rules.get(n)]
    if not changed:
        return []
    index = RuleIndex(have.rules.values(), have.nodes)
    writes = []
    for number, names in enumerate(tangles(changed, have.rules, want.rules)):
        writes += _Tangle(index, want, number).untangled(names)
    if have.manager is None or have.manager.node_status:
        return writes
    # Until its first round the manager knows no nodes, and counts none in the checks.
    return [replace(write, needs_manager=_counts_nodes(write.after)) for write in writes]


def _counts_nodes(rule: Rule | None) -> bool:
    return rule is not None and rule.enabled and rule.affinity == "negative"


def tangles(changed: list[str], *states: Mapping[str, Rule]) -> Iterator[list[str]]:
    """The changed rules, in sets that no chain of shared guests connects."""
    members: dict[str, set[str]] = {}
    holders: dict[str, list[str]] = {}
    for rule in (rule for rules in states for rule in rules.values()):
        members.setdefault(rule.name, set()).update(rule.resources)
        for sid in rule.resources:
            holders.setdefault(sid, []).append(rule.name)
    wanted = set(changed)
    for first in sorted(changed):
        tangle, queue = [], [first]
        while queue:
            if (name := queue.pop()) in members:
                tangle.append(name)
                queue += (other for sid in members.pop(name) for other in holders.pop(sid, ()))
        if tangle:
            yield sorted(wanted.intersection(tangle))


def _rank(rule: Rule) -> tuple[int, str, str]:
    if rule.keeps_together:
        return 1, min(rule.resources, default=""), rule.name
    return 0 if rule.is_node_rule else 2, "", rule.name


class _Tangle:
    def __init__(self, index: RuleIndex, want: Cluster, number: int) -> None:
        self._index = index
        self._want = want
        self._number = number
        self._pending: dict[str, Rule] = {}
        self._wanting: dict[str, list[str]] = {}  # sid: the changed rules that are to hold it
        self._woken: dict[str, None] = {}  # rules that may fit since the last write
        self._writes: list[RuleWrite] = []
        self._exchanging = False

    def untangled(self, names: list[str]) -> list[RuleWrite]:
        self._pending = {name: self._want.rules[name] for name in names if name in self._want.rules}
        for rule in self._pending.values():
            for sid in rule.resources:
                self._wanting.setdefault(sid, []).append(rule.name)
        waiting = None
        while waiting != len(self._pending):
            waiting = len(self._pending)
            self._woken = {rule.name: None for rule in sorted(self._pending.values(), key=_rank)}
            self._try_woken()
        while self._pending:
            self._force(min(self._pending.values(), key=_rank))
            self._try_woken()
        stored = self._index.rules
        for name in names:
            if name in stored and name not in self._want.rules:
                self._writes.append(RuleWrite(name, stored[name], None))
                self._index.put(name, None)
        return self._writes

    def _try_woken(self) -> None:
        """One rule that makes way is then enough for a whole ring that passes guests along."""
        while self._woken:
            names, self._woken = self._woken, {}
            for name in names:
                if name in self._pending:
                    self._try(self._pending[name])

    def _try(self, rule: Rule) -> bool:
        if self._index.blamed_with(rule):
            return False
        stored = self._index.rules.get(rule.name)
        if stored and stored.type != rule.type:
            self._write(rule.name, None, makes_way=True)
        self._write(rule.name, rule)
        del self._pending[rule.name]
        return True

    def _force(self, rule: Rule) -> None:
        while not self._try(rule):
            blamed = self._index.blamed_with(rule)
            others = (self._index.rules[other.name] for other in self._index.around(rule))
            movable = [
                other for other in others if self._is_stale(other) or _rank(other) > _rank(rule)
            ]
            if not movable:
                raise RefusedError(
                    f"Proxmox would refuse rule {rule.name} in any order, because of rule"
                    f" {listing(blamed)}. Change or disable one of them."
                )
            self._make_way(
                min(
                    movable,
                    key=lambda other: (
                        set(blamed.get(other.name, ())).isdisjoint(blamed[rule.name]),
                        not self._is_stale(other),
                        other.name in self._want.rules,
                    ),
                )
            )

    def _is_stale(self, rule: Rule) -> bool:
        return rule.name in self._pending or rule.name not in self._want.rules

    def _make_way(self, rule: Rule) -> None:
        final = self._want.rules.get(rule.name)
        if final is None or final.type != rule.type:
            self._write(rule.name, None, makes_way=True)
            return
        if rule.name in self._pending and self._try(final):
            return
        self._pending[rule.name] = final
        smaller = replace(rule, resources=rule.resources & final.resources)
        shrinks = (
            smaller.resources and smaller != rule and rule.nodes.keys() <= self._want.nodes.keys()
        )
        fits = shrinks and not self._index.blamed_with(smaller)
        self._write(rule.name, smaller if fits else disabled_for_now(final), makes_way=True)

    def _write(self, name: str, rule: Rule | None, makes_way: bool = False) -> None:
        stored = self._index.rules.get(name)
        releases = stored and not (rule and rule.enabled and rule.resources >= stored.resources)
        self._exchanging = self._exchanging or bool(releases)
        exchange = self._number if self._exchanging else None
        ignored = bool(self._exchanging and stored and self._index.blamed_with(stored))
        self._writes.append(RuleWrite(name, stored, rule, makes_way, exchange, ignored))
        self._index.put(name, rule)
        for sid in sorted(stored.resources if stored else ()):
            self._woken.update(dict.fromkeys(self._wanting.get(sid, ())))
