"""The policy lines that keep HA from recovering a guest where it cannot start."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ...._model.config import Rule
from ...._model.rules import check_rules
from ...placement.confinement import confinements
from ..context import AuditContext


def confining_rules(context: AuditContext, sids: Iterable[str]) -> list[dict[str, Any]]:
    """Entries for the policy's `rules`; none if Proxmox would not take them."""
    cluster = context.cluster
    bound = context.with_partners(sids) & context.mobility.keys()
    # They need what they would need if they were new to HA.
    newcomers = replace(
        cluster, guests={s: cluster.guests[s] for s in bound}, resources={}, rules={}
    )
    members: dict[frozenset[str], set[str]] = defaultdict(set)
    for need in confinements(newcomers, replace(cluster, guests=newcomers.guests)):
        if not need.nodes:
            return []
        nodes = frozenset(context.rules.allowed(need.sids[0], need.nodes)) or need.nodes
        members[nodes] |= context.with_partners(need.sids) & bound
    confined = {sid for group in members.values() for sid in group}
    left = [r for r in context.in_force if r.is_node_rule and not confined.isdisjoint(r.resources)]
    added = [
        Rule(
            _name(context, group), "node-affinity", frozenset(group), nodes=dict.fromkeys(nodes, 0)
        )
        for nodes, group in members.items()
    ]
    kept = [
        replace(r, resources=r.resources - confined) if r in left else r for r in context.in_force
    ]
    if check_rules([*kept, *added], context.cluster.nodes):
        return []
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
                "nodes": sorted(rule.nodes),
                "strict": True,
            }
            for rule in added
        ),
    ]


def _name(context: AuditContext, group: Iterable[str]) -> str:
    name = f"confine-{min(group).replace(':', '-')}"
    while name in context.cluster.rules:
        name += "-2"
    return name
