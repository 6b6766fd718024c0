"""Which rules Proxmox drops, and what the others mean once it has combined them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

from .cluster import Cluster
from .config import Rule

NodeTable = Mapping[str, int]  # node: priority
_Blame = tuple[str, Iterable[Rule]]  # a cause, and the rules that it drops
_NOBODY: frozenset[str] = frozenset()


@dataclass(frozen=True)
class EffectiveRules:
    rejected: Mapping[str, Sequence[str]]  # rule name: causes
    groups: Sequence[frozenset[str]]  # kept together; they may overlap
    together: Mapping[str, frozenset[str]]  # sid: itself and its partners
    apart: Mapping[str, frozenset[str]]  # sid: its rivals
    tables: Mapping[str, NodeTable]  # by sid

    def partners(self, sid: str) -> frozenset[str]:
        return self.together[sid] - {sid} if sid in self.together else _NOBODY

    def group(self, sid: str) -> frozenset[str]:
        """The guest with those that it is kept together with."""
        return self.together.get(sid) or frozenset({sid})

    def with_partners(self, sids: Iterable[str]) -> set[str]:
        return _with_partners(sids, self.together)

    def rivals(self, sid: str) -> frozenset[str]:
        return self.apart.get(sid, _NOBODY)

    def node_table(self, sid: str) -> NodeTable | None:
        return self.tables.get(sid)

    def allowed(self, sid: str, online: Iterable[str]) -> list[str]:
        """The online nodes that the resource may run on, sorted."""
        table = self.tables.get(sid)
        return sorted(online if table is None else table.keys() & online)

    def preferred(self, sid: str, online: Iterable[str]) -> list[str]:
        """The allowed nodes of the highest priority, sorted."""
        allowed, table = self.allowed(sid, online), self.tables.get(sid)
        if table is None:
            return allowed
        top = max((table[node] for node in allowed), default=0)
        return [node for node in allowed if table[node] == top]

    def as_dict(self) -> dict[str, Any]:
        pairs = ([sid, rival] for sid, rivals in self.apart.items() for rival in rivals)
        return {
            "rejected": [
                {"rule": name, "causes": list(causes)} for name, causes in self.rejected.items()
            ],
            "together": sorted(sorted(group) for group in self.groups),
            "apart": sorted(pair for pair in pairs if pair[0] < pair[1]),
            "nodes": {sid: dict(table) for sid, table in sorted(self.tables.items())},
        }


def effective_rules(cluster: Cluster) -> EffectiveRules:
    return combine_rules(cluster.rules.values(), cluster.nodes)


def combine_rules(rules: Iterable[Rule], node_names: Collection[str]) -> EffectiveRules:
    enabled = [rule for rule in rules if rule.enabled]
    rejected = check_rules(enabled, node_names)
    kept = [rule for rule in enabled if rule.name not in rejected]
    groups = [frozenset(group.members) for group in _group(kept)]
    together: dict[str, frozenset[str]] = {}
    for group in groups:
        for sid in group:
            together[sid] = together[sid] | group if sid in together else group
    tables: dict[str, NodeTable] = {}
    for rule in kept:
        if rule.is_node_rule:
            members = _with_partners(rule.resources, together)
            tables.update(dict.fromkeys(members, _node_table(rule, node_names)))
    return EffectiveRules(rejected, groups, together, _rivals(kept, together), tables)


def check_rules(rules: Iterable[Rule], node_names: Collection[str]) -> dict[str, list[str]]:
    """The enabled rules that Proxmox refuses to write, and ignores once stored, with why."""
    enabled = [rule for rule in rules if rule.enabled]
    causes = defaultdict(set)
    for cause, blamed in [*_faults_alone(enabled, node_names), *_conflicts(enabled, node_names)]:
        for rule in blamed:
            causes[rule.name].add(cause)
    return {name: sorted(causes[name]) for name in sorted(causes)}


def _with_partners(sids: Iterable[str], together: Mapping[str, frozenset[str]]) -> set[str]:
    found = set(sids)
    # Members share their group, so each group is added once.
    return found.union(*{together[sid] for sid in found if sid in together})


@dataclass
class _Group:
    members: set[str]
    rules: list[Rule]


def _group(rules: Iterable[Rule]) -> list[_Group]:
    """A rule joins the first group that it touches. Groups never merge, so they can overlap."""
    groups: list[_Group] = []
    first_group: dict[str, int] = {}
    together = (rule for rule in rules if rule.keeps_together)
    for rule in sorted(together, key=lambda rule: (min(rule.resources, default=""), rule.name)):
        index = min((first_group.get(sid, len(groups)) for sid in rule.resources), default=None)
        if index is None:
            continue
        if index == len(groups):
            groups.append(_Group(set(), []))
        groups[index].members |= rule.resources
        groups[index].rules.append(rule)
        first_group.update(dict.fromkeys(rule.resources, index))
    return groups


def _faults_alone(rules: Iterable[Rule], node_names: Collection[str]) -> Iterator[_Blame]:
    for rule in rules:
        if rule.is_node_rule and rule.affinity == "negative":
            if len(rule.nodes) >= len(node_names):
                yield "avoids_all_nodes", [rule]
            if any(rule.nodes.values()):
                yield "avoid_with_priority", [rule]
        if not rule.is_node_rule and len(rule.resources) < 2:
            yield "too_few_resources", [rule]
        if rule.keeps_apart and len(rule.resources) > len(node_names):
            yield "more_resources_than_nodes", [rule]


def _conflicts(rules: Sequence[Rule], node_names: Collection[str]) -> Iterator[_Blame]:
    node_rules = _by_resource(rule for rule in rules if rule.is_node_rule)
    apart_rules = _by_resource(rule for rule in rules if rule.keeps_apart)
    for shared in node_rules.values():
        if len(shared) > 1:
            yield "resource_in_two_node_rules", shared
    for group in _group(rules):
        for apart in _touching(apart_rules, group.members):
            if len(apart.resources & group.members) > 1:
                yield "together_and_apart", [apart, *group.rules]
        if len(touched := _touching(node_rules, group.members)) > 1:
            yield "group_in_two_node_rules", [*touched, *group.rules]
    for rule in (rule for rule in rules if not rule.is_node_rule):
        touched = _touching(node_rules, rule.resources)
        if any(len(set(other.nodes.values())) > 1 for other in touched):
            yield "priorities_with_resource_rule", [rule, *touched]
        nodes = {node for other in touched for node in _listed(other, node_names)}
        if rule.keeps_apart and len(nodes) < sum(sid in node_rules for sid in rule.resources):
            yield "too_few_allowed_nodes", [rule, *touched]


def _by_resource(rules: Iterable[Rule]) -> dict[str, list[Rule]]:
    index: dict[str, list[Rule]] = {}
    for rule in rules:
        for sid in rule.resources:
            index.setdefault(sid, []).append(rule)
    return index


def _touching(index: Mapping[str, list[Rule]], sids: Iterable[str]) -> list[Rule]:
    return list({rule.name: rule for sid in sids for rule in index.get(sid, ())}.values())


def _listed(rule: Rule, node_names: Iterable[str]) -> NodeTable:
    if rule.affinity == "negative":
        return {node: 0 for node in node_names if node not in rule.nodes}
    return rule.nodes


def _node_table(rule: Rule, node_names: Collection[str]) -> NodeTable:
    fallback = {} if rule.strict else dict.fromkeys(node_names, -1)
    return dict(sorted({**fallback, **_listed(rule, node_names)}.items()))


def _rivals(
    rules: Iterable[Rule], together: Mapping[str, frozenset[str]]
) -> dict[str, frozenset[str]]:
    """A written pair reaches the partners of either side, but not of both sides at once."""
    rivals = defaultdict(set)
    for rule in (rule for rule in rules if rule.keeps_apart):
        for one, other in combinations(rule.resources, 2):
            for left, right in [
                *product([one], together.get(other, [other])),
                *product(together.get(one, ()), [other]),
            ]:
                if left != right:
                    rivals[left].add(right)
                    rivals[right].add(left)
    return {sid: frozenset(others) for sid, others in rivals.items()}
