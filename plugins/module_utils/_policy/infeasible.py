"""Why Proxmox would refuse or ignore a rule: the rules, the guests and the way out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from .._model.cluster import Cluster
from .._model.phrases import listing
from .._model.rules import check_rules
from .rule_index import RuleIndex
from .selectors import vmid_of

_CAUSES = {
    "resource_in_two_node_rules": "a guest can be in only one node rule, and {guests} would be in"
    " several. Take each out of all but one, or remove the old rule (`state: absent`, or prune)",
    "avoids_all_nodes": "it would keep {guests} off every node. Leave a node out of `nodes`",
    "avoid_with_priority": "a negative node rule (for {guests}) takes no priorities. Remove them",
    "too_few_resources": "a resource-affinity rule needs two guests or more, and it has only"
    " {guests}. Add one, or remove the rule",
    "more_resources_than_nodes": "{guests} cannot be kept apart on {nodes} nodes, as there are"
    " more resources than nodes. Split the rule, or use a `spread` across nodes",
    "together_and_apart": "{guests} would be kept both together and apart. Take them out of one"
    " of the rules",
    "priorities_with_resource_rule": "{guests} would be in a resource-affinity rule and in a node"
    " rule with differing priorities. Give the nodes one priority, or take them out of one rule",
    "group_in_two_node_rules": "{guests} would be kept together, yet be in different node rules."
    " Put them in one node rule",
    "too_few_allowed_nodes": "{guests} would be kept apart on fewer nodes than guests. Add nodes"
    " to the node rule, or take a guest out",
}
_ALONE = (
    "avoids_all_nodes",
    "avoid_with_priority",
    "too_few_resources",
    "more_resources_than_nodes",
)


def infeasible_rules(have: Cluster, want: Cluster) -> Iterator[str]:
    """A rule that is invalid already is left to the audit, unless the change writes it."""
    if have.rules == want.rules:
        return
    blamed = check_rules(want.rules.values(), want.nodes)
    if not blamed:
        return
    tolerated = check_rules(have.rules.values(), have.nodes)
    index = RuleIndex(want.rules.values(), want.nodes)
    told: set[tuple[str, str]] = set()
    for name, causes in blamed.items():
        rule = want.rules[name]
        if name in tolerated and rule == have.rules[name]:
            continue
        for cause in causes:
            if (name, cause) in told:
                continue
            around = [] if cause in _ALONE else index.around(rule)
            rules = [rule, *(other for other in around if cause in blamed.get(other.name, ()))]
            told.update((one.name, cause) for one in rules)
            held = Counter(sid for one in rules for sid in one.resources)
            sids = sorted([sid for sid in held if held[sid] > 1] or held, key=vmid_of)
            why = _CAUSES[cause].format(
                guests=listing(map(want.label, sids)), nodes=len(want.nodes)
            )
            names = listing(sorted(one.name for one in rules))
            yield f"Proxmox would refuse rule{'s' if rules[1:] else ''} {names}: {why}."
