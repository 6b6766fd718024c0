"""Rules by member, to judge one rule at a cost that does not grow with the cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from .._model.config import Rule
from .._model.rules import check_rules


class RuleIndex:
    def __init__(self, rules: Iterable[Rule], node_names: Collection[str]) -> None:
        self.rules: dict[str, Rule] = {}
        self._node_names = node_names
        self._holders: dict[str, set[str]] = defaultdict(set)  # sid: its enabled rules
        for rule in rules:
            self.put(rule.name, rule)

    def put(self, name: str, rule: Rule | None) -> None:
        if old := self.rules.pop(name, None):
            for sid in old.resources:
                self._holders[sid].discard(name)
        if rule:
            self.rules[name] = rule
            for sid in rule.resources if rule.enabled else ():
                self._holders[sid].add(name)

    def blamed_with(self, rule: Rule) -> dict[str, list[str]]:
        """The causes by rule, were this one written. Empty if Proxmox would accept it."""
        if not rule.enabled:
            return {}
        blamed = check_rules([rule, *self.around(rule)], self._node_names)
        return blamed if rule.name in blamed else {}

    def around(self, rule: Rule) -> list[Rule]:
        """The other rules that bear on this one. Node rules are cut to the guests that matter."""
        reach, unseen = set(rule.resources), set(rule.resources)
        found: dict[str, Rule] = {}
        while unseen:
            new = [one for one in self._holding(unseen, rule) if one.name not in found]
            found.update((one.name, one) for one in new if not one.is_node_rule)
            unseen = {sid for one in new if one.keeps_together for sid in one.resources} - reach
            reach |= unseen
        reach.update(*(one.resources for one in found.values()))
        node_rules = (one for one in self._holding(reach, rule) if one.is_node_rule)
        return [*found.values(), *(replace(r, resources=r.resources & reach) for r in node_rules)]

    def _holding(self, sids: Iterable[str], but: Rule) -> list[Rule]:
        names = {name for sid in sids for name in self._holders.get(sid, ())} - {but.name}
        return [self.rules[name] for name in sorted(names)]
