"""How Proxmox words what is wrong with a rule."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ....module_utils._model.config import Rule
from ..cluster.files import RuleFile

_AVOID = "negative node affinity rule must not specify"
_FEWER = "less nodes than available to the resources"
# By cause, in Proxmox's order: the text for a node rule, and for a resource rule.
_TEXTS = {
    "avoids_all_nodes": (f"{_AVOID} all cluster nodes", ""),
    "avoid_with_priority": (f"{_AVOID} node priorities", ""),
    "too_few_resources": ("", "rule is ineffective as there are less than two resources"),
    "more_resources_than_nodes": ("", "rule defines more resources than available nodes"),
    "together_and_apart": (
        "",
        "rule shares two or more resources with a {} resource affinity rule",
    ),
    "priorities_with_resource_rule": (
        "resources are in a resource affinity rule and cannot be in a node affinity rule with"
        " multiple priorities",
        "resources are in node affinity rules with multiple priorities",
    ),
    "group_in_two_node_rules": (
        "at least one resource is in a positive resource affinity rule and there are other"
        " resources in at least one other node affinity rule already",
        "resources are in multiple node affinity rules",
    ),
    "too_few_allowed_nodes": (
        "at least one resource is in a negative resource affinity rule and this rule would"
        f" restrict these to {_FEWER}",
        f"two or more resources are restricted to {_FEWER}",
    ),
}


def worded(file: RuleFile, rule: Rule, causes: Collection[str]) -> dict[str, list[str]]:
    """The complaints, by the parameter that they are about."""
    errors: dict[str, list[str]] = {}
    if "resource_in_two_node_rules" in causes:
        errors["resources"] = list(_shared_resources(file, rule))
    opposite = "negative" if rule.keeps_together else "positive"
    for cause, texts in _TEXTS.items():
        if cause in causes:
            key = "nodes" if cause.startswith("avoid") else "resources"
            errors.setdefault(key, []).append(texts[not rule.is_node_rule].format(opposite))
    return errors


def _shared_resources(file: RuleFile, rule: Rule) -> Iterator[str]:
    for sid in sorted(rule.resources):
        others = (file.parsed[name] for name in file.by_resource[sid] - {rule.name})
        if any(other.enabled and other.is_node_rule for other in others):
            yield f"resource '{sid}' is already used in another node affinity rule"
