"""What the HA rules have against a node. Proxmox drops such a request, and names no rule."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from ..._model.cluster import Cluster
from ..._model.config import Rule
from ..._model.phrases import listing
from ..._model.rules import EffectiveRules
from .reason import Code, Reason, Way


class RuleJudge:
    def __init__(self, cluster: Cluster, rules: EffectiveRules) -> None:
        self._cluster, self._rules = cluster, rules
        self._online = {name for name, node in cluster.nodes.items() if node.online}
        # By keep-together group, as each member would work out the same.
        self._binding: dict[frozenset[str], list[Rule]] = {}
        self._placed: dict[frozenset[str], dict[str, list[str]]] = {}

    def reasons(self, sid: str, node: str, way: Way) -> Iterator[Reason]:
        if way != "new" and not self._cluster.under_ha(sid):
            return
        # After a failure its own node is gone, with whoever else was there.
        lost = self._cluster.guests[sid].node if way == "cold" else None
        if self._rules.node_table(sid) is not None:
            yield from self._by_node_rule(sid, node, (self._online - {lost}) | {node})
        for rival in sorted(self._rules.rivals(sid)):
            if node in self._places(rival):
                others = self._rules.group(rival)
                text = f"keeps it apart from {self._cluster.label(rival)} on {node}"
                rules = (r for r in self._over(sid) if r.keeps_apart and r.resources & others)
                yield from (_reason("keep-apart", sid, node, rule, text) for rule in rules)
        if way in ("cold", "new"):  # a move takes the partners along
            yield from self._by_partners(sid, node, lost)

    def _by_node_rule(self, sid: str, node: str, online: set[str]) -> Iterator[Reason]:
        resource, preferred = self._cluster.resources.get(sid), self._rules.preferred(sid, online)
        if node in preferred:
            return
        code: Code = "not-preferred"
        text = f"prefers {listing(preferred)}"
        if node not in self._rules.allowed(sid, online):
            code, text = "node-rule", f"allows it only on {listing(self._rules.tables[sid])}"
        elif resource is None or resource.fails_back:
            code, text = "failback", f"{text}, and failback is on"
        rules = (rule for rule in self._over(sid) if rule.is_node_rule)
        yield from (_reason(code, sid, node, rule, text) for rule in rules)

    def _by_partners(self, sid: str, node: str, lost: str | None) -> Iterator[Reason]:
        if sid not in self._rules.together:
            return
        members = self._members_by_node(self._rules.together[sid])
        if node != lost and any(one != sid for one in members.get(node, ())):
            return
        elsewhere = {one for name, there in members.items() if name != lost for one in there}
        for partner in sorted(elsewhere - {sid}):
            place = min(self._places(partner) - {lost})
            text = f"keeps it with {self._cluster.label(partner)} on {place}"
            rules = (r for r in self._over(sid) if r.keeps_together and partner in r.resources)
            yield from (_reason("keep-together", sid, node, rule, text) for rule in rules)

    def _places(self, sid: str) -> set[str]:
        """Where it is, stopped or not, and where it is heading."""
        if sid not in self._cluster.guests or not self._cluster.under_ha(sid):
            return set()
        service = self._cluster.services.get(sid)
        heading_for = [service.target] if service and service.target else []
        return {self._cluster.guests[sid].node, *heading_for}

    def _over(self, sid: str) -> list[Rule]:
        """The rules in force that bind it or its partners."""
        group = self._rules.group(sid)
        if group not in self._binding:
            names = {name for one in group for name in self._names.get(one, ())}
            self._binding[group] = [self._cluster.rules[name] for name in sorted(names)]
        return self._binding[group]

    def _members_by_node(self, group: frozenset[str]) -> dict[str, list[str]]:
        if group not in self._placed:
            members = self._placed[group] = {}
            for sid in group:
                for node in self._places(sid):
                    members.setdefault(node, []).append(sid)
        return self._placed[group]

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name, rule in self._cluster.rules.items():
            if rule.enabled and name not in self._rules.rejected:
                for sid in rule.resources:
                    names[sid].append(name)
        return names


def _reason(code: Code, sid: str, node: str, rule: Rule, text: str) -> Reason:
    return Reason(code, sid, node, rule.name, f"rule '{rule.name}' {text}")
