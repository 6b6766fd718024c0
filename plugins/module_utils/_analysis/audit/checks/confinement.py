"""The policy lines that keep HA from recovering a guest where it cannot start."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ...._model.config import Rule
from ...._policy.rule_index import RuleIndex
from ...placement.confinement import confinements
from ..context import AuditContext


def confining_rules(context: AuditContext, sids: Iterable[str]) -> list[dict[str, Any]]:
    """Entries for the policy's `rules`; none if Proxmox would not take them."""
    bound = context.with_partners(sids)
    _index, possible = with_confinement(context)
    added = [rule for rule in possible if not bound.isdisjoint(rule.resources)]
    confined = {sid for rule in added for sid in rule.resources}
    left = [r for r in context.in_force if r.is_node_rule and not confined.isdisjoint(r.resources)]
    return [
        *(
            {"name": rule.name, "members": "remove", "resources": sorted(rule.resources & confined)}
            for rule in left
        ),
        *(
            {
                "name": rule.name,
                "type": rule.type,
                "resources": sorted(rule.resources),
                "nodes": dict(rule.nodes) if any(rule.nodes.values()) else list(rule.nodes),
                "strict": True,
            }
            for rule in added
        ),
    ]


def with_confinement(context: AuditContext) -> tuple[RuleIndex, list[Rule]]:
    """The rules once every guest that needs it is confined, and the new ones among them.

    Findings share guests, so all remedies start from these, and can be used together.
    """
    index, added = RuleIndex(context.cluster.rules.values(), context.cluster.nodes), []
    for table, group in _groups(context).items():
        left = [r for r in context.in_force if r.is_node_rule and not group.isdisjoint(r.resources)]
        before = [index.rules[rule.name] for rule in left]
        for rule in before:
            index.put(rule.name, replace(rule, resources=rule.resources - group))
        ranked = Rule(_name(context, group), "node-affinity", frozenset(group), nodes=dict(table))
        # Proxmox takes no priorities for a guest that is kept together or apart.
        level = replace(ranked, nodes=dict.fromkeys(ranked.nodes, 0))
        fitting = [rule for rule in (ranked, level) if not index.blamed_with(rule)][:1]
        for rule in fitting or before:
            index.put(rule.name, rule)
        added += fitting
    return index, added


def _groups(context: AuditContext) -> Mapping[tuple[tuple[str, int], ...], set[str]]:
    """By the nodes, with their priorities, that they must be kept on."""
    cluster = context.cluster
    limited = (sid for sid in context.protected if context.mobility[sid].limits)
    bound = context.with_partners(limited) & context.mobility.keys()
    # They need what they would need if they were new to HA.
    guests = {sid: cluster.guests[sid] for sid in bound}
    newcomers = replace(cluster, guests=guests, resources={}, rules={})
    members: dict[tuple[tuple[str, int], ...], set[str]] = defaultdict(set)
    for need in confinements(newcomers, replace(cluster, guests=guests)):
        if need.nodes:
            nodes = context.rules.allowed(need.sids[0], need.nodes) or sorted(need.nodes)
            table = _priorities(context.rules.node_table(need.sids[0]) or {}, nodes)
            members[table] |= context.with_partners(need.sids) & bound
    return members


def _priorities(table: Mapping[str, int], nodes: Iterable[str]) -> tuple[tuple[str, int], ...]:
    """As they were. A node that a loose rule leaves out has -1, which cannot be written."""
    ranks = {node: table.get(node, 0) for node in nodes}
    lowest = min(ranks.values())
    shift = -lowest if lowest < 0 or len(set(ranks.values())) == 1 else 0
    return tuple((node, rank + shift) for node, rank in ranks.items())


def _name(context: AuditContext, group: Iterable[str]) -> str:
    name = f"confine-{min(group).replace(':', '-')}"
    while name in context.cluster.rules:
        name += "-2"
    return name
