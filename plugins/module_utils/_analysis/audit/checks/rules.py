"""Do the rules mean what you think? What Proxmox makes of them, wherever the guests are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ...._model.config import Rule
from ...._model.phrases import count, listing
from ...._policy.rule_index import RuleIndex
from ...._policy.unmet import disabled_rules
from ..context import AuditContext
from ..finding import Finding
from .confinement import with_confinement

_MIGRATED_PREFIX = "ha-group-"

# By cause: what is wrong, and the way out.
_CAUSES = {
    "resource_in_two_node_rules": ("a guest is in two node rules", "Keep each guest in one."),
    "avoids_all_nodes": ("it avoids every node", "Leave a node out of its list."),
    "avoid_with_priority": ("a negative node rule has priorities", "Remove the priorities."),
    "too_few_resources": ("it has fewer than two guests", "Add a guest, or delete the rule."),
    "more_resources_than_nodes": (
        "it keeps more guests apart than there are nodes",
        "Split it, or use a `spread` across nodes.",
    ),
    "together_and_apart": (
        "the same guests are kept both together and apart",
        "Take them out of one of the rules.",
    ),
    "priorities_with_resource_rule": (
        "a guest that is kept together or apart is in a node rule with unequal priorities",
        "Give all nodes of that rule the same priority.",
    ),
    "group_in_two_node_rules": (
        "guests that are kept together are in different node rules",
        "Put the whole group in one node rule.",
    ),
    "too_few_allowed_nodes": (
        "guests that are kept apart are allowed fewer nodes than they need",
        "List more nodes in their node rules.",
    ),
}


def rule_findings(context: AuditContext) -> Iterator[Finding]:
    for check in (_ignored, _disabled, _no_spare_node, _inherited, _from_groups):
        yield from check(context)


def _ignored(context: AuditContext) -> Iterator[Finding]:
    by_cause = defaultdict(list)
    for name, causes in context.rules.rejected.items():
        for cause in causes:
            by_cause[cause].append(name)
    for cause, names in by_cause.items():
        sids = sorted({sid for name in names for sid in context.cluster.rules[name].resources})
        fault, way_out = _CAUSES[cause]
        yield Finding(
            "rule-ignored",
            "blocker",
            (*names, *sids),
            f"HA ignores {count(len(names), 'rule')}, {listing(names)}, because {fault}. It places"
            f" {context.cluster.labels(sids)} as if no such rule were written.",
            way_out,
            {"cause": cause, "rules": len(names), "guests": len(sids)},
            about=tuple(names),
        )


def _disabled(context: AuditContext) -> Iterator[Finding]:
    names = sorted(name for name, rule in context.cluster.rules.items() if not rule.enabled)
    if not names:
        return
    possible = with_rules_enabled(context)[1]
    if declared := disabled_rules(context.cluster, context.policy):
        yield Finding(
            "rule-disabled",
            "blocker",
            tuple(declared),
            f"The policy declares {listing(declared)}, but on the cluster"
            f" {'it is' if len(declared) == 1 else 'they are'} disabled, and so without effect.",
            "Say in the policy whether each is enabled; enabling moves guests at once.",
            {"rules": len(declared)},
            {"rules": [{"name": name, "enabled": name in possible} for name in declared]},
        )
    if names := sorted(set(names).difference(declared)):
        entries = [{"name": name, "enabled": True} for name in names if name in possible]
        yield Finding(
            "rule-disabled",
            "info",
            tuple(names),
            f"Disabled, and so without effect: {count(len(names), 'rule')}, {listing(names)}.",
            "Delete what is no longer wanted, and enable the rest; that moves guests at once.",
            {"rules": len(names)},
            {"rules": entries} if entries else {},
        )


def with_rules_enabled(context: AuditContext) -> tuple[RuleIndex, set[str]]:
    """The rules after the other remedies, with each disabled one that then fits; and its name."""
    index, possible = with_confinement(context)[0], set()
    for name, stored in sorted(context.cluster.rules.items()):
        if not stored.enabled and not index.blamed_with(rule := replace(stored, enabled=True)):
            index.put(name, rule)
            possible.add(name)
    return index, possible


def _no_spare_node(context: AuditContext) -> Iterator[Finding]:
    tight = {}
    for rule in (rule for rule in context.in_force if rule.keeps_apart):
        members = rule.resources & context.protected
        nodes = {node for sid in members for node in context.rules.allowed(sid, context.online)}
        if len(members) > 1 and len(members) >= len(nodes):
            tight[rule.name] = {"guests": len(members), "nodes": len(nodes)}
    if tight:
        told = (
            f"{name} ({n['guests']} guests, {count(n['nodes'], 'node')})"
            for name, n in tight.items()
        )
        yield Finding(
            "rule-no-spare-node",
            "warning",
            tuple(tight),
            f"No node is left to spare under {listing(told)}. HA never breaks a keep-apart rule,"
            " so one guest can be neither recovered nor drained for maintenance.",
            "Keep fewer guests apart than they have nodes, or replace the rule with a `spread`"
            " across nodes, which lets two share a node for as long as they must.",
            {"rules": tight},
        )


def _inherited(context: AuditContext) -> Iterator[Finding]:
    naming: dict[str, list[Rule]] = defaultdict(list)
    for rule in context.in_force:
        for sid in rule.resources:
            naming[sid].append(rule)
    names: set[str] = set()
    groups, told = [], []
    for group in context.rules.groups:
        rules = {rule.name: rule for sid in sorted(group) for rule in naming[sid]}
        merged = sorted(name for name, rule in rules.items() if rule.keeps_together)
        heirs = {
            name: sorted(group - rule.resources)
            for name, rule in sorted(rules.items())
            if not rule.keeps_together and not group <= rule.resources
        }
        if len(merged) > 1:
            told.append(f"{listing(merged)} merge into one group of {len(group)} guests")
        told += [
            f"{name} also binds {context.cluster.labels(sids)}, through {listing(merged)}"
            for name, sids in heirs.items()
        ]
        if len(merged) > 1 or heirs:
            groups.append({"guests": sorted(group), "rules": merged, "inherits": heirs})
            names.update(merged, heirs, group)
    if groups:
        yield Finding(
            "rule-inherited",
            "info",
            tuple(sorted(names)),
            f"Rules apply to more guests than they name: {listing(told, 4)}.",
            "If that is meant, name the whole group in each rule, so that the rules show it.",
            {"groups": groups},
        )


def _from_groups(context: AuditContext) -> Iterator[Finding]:
    cluster = context.cluster
    if names := sorted(name for name in cluster.rules if name.startswith(_MIGRATED_PREFIX)):
        yield Finding(
            "rule-from-group",
            "info",
            tuple(names),
            f"The upgrade to Proxmox VE 9 made {count(len(names), 'rule')} out of HA groups:"
            f" {listing(names)}. The balancer uses only the nodes of the highest priority in a"
            " rule, and unequal priorities clash with keep-together and keep-apart rules.",
            "Delete those that only list every node, and remove priorities that nobody needs.",
            {"rules": len(names)},
        )
    if sids := sorted(sid for sid, resource in cluster.resources.items() if resource.group):
        yield Finding(
            "rule-from-group",
            "warning",
            tuple(sids),
            f"HA groups still hold {cluster.labels(sids)}. Proxmox takes no rule until it"
            " has converted them, and this audit does not know where a group allows its guests.",
            "Have every node online on Proxmox VE 9: the HA manager then converts the groups.",
            {"guests": len(sids)},
        )
