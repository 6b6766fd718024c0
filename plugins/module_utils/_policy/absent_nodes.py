"""One policy serves a cluster before and after `what_if` adds or retires nodes."""

from __future__ import annotations

from dataclasses import replace

from .._model.cluster import Cluster
from .document import Policy


def without_absent_nodes(policy: Policy, cluster: Cluster) -> Policy:
    """A rule goes with the last of its nodes."""
    if not cluster.absent_nodes:
        return policy
    absent = {name.casefold() for name in cluster.absent_nodes}
    absent -= {name.casefold() for name in cluster.nodes}

    def is_there(typed: str) -> bool:
        name = typed.strip().casefold()
        return absent.isdisjoint([name.strip("[]"), name.partition(".")[0]])

    rules, dropped = [], set()
    for rule in policy.rules:
        nodes = rule.nodes and {name: rank for name, rank in rule.nodes.items() if is_there(name)}
        if rule.nodes and not nodes:
            dropped.add(rule.name)
        rules.append(replace(rule, nodes=nodes))
    return replace(
        policy,
        rules=tuple(rule for rule in rules if rule.name not in dropped),
        zones={zone: tuple(filter(is_there, names)) for zone, names in policy.zones.items()},
    )
