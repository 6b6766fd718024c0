"""Why HA would drop a request to move a guest. Proxmox answers 200 and names no rule."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

from ..._model.cluster import Cluster
from ..._model.config import Rule
from ..._model.phrases import listing
from ..._model.rules import EffectiveRules


def blocking_rules(cluster: Cluster, rules: EffectiveRules, sid: str, node: str) -> list[str]:
    """One clause for each rule that keeps the guest off that node."""
    if not cluster.under_ha(sid):
        return []
    return [*_node_rule(cluster, rules, sid, node), *_rivals(cluster, rules, sid, node)]


def _node_rule(cluster: Cluster, rules: EffectiveRules, sid: str, node: str) -> Iterator[str]:
    online = {name for name, one in cluster.nodes.items() if one.online} | {node}
    name = _named(cluster, rules, rules.group(sid), lambda rule: rule.is_node_rule)
    if node not in rules.allowed(sid, online):
        yield f"{name} allows it only on {listing(rules.node_table(sid) or ())}"
    elif cluster.resources[sid].fails_back and node not in rules.preferred(sid, online):
        yield f"{name} prefers {listing(rules.preferred(sid, online))}, and failback is on"


def _rivals(cluster: Cluster, rules: EffectiveRules, sid: str, node: str) -> Iterator[str]:
    services = cluster.services
    for rival in sorted(rules.rivals(sid)):
        if rival not in cluster.guests or not cluster.under_ha(rival):
            continue
        heading_for = services[rival].target if rival in services else None
        if node in (cluster.guests[rival].node, heading_for):
            name = _apart_rule(cluster, rules, sid, rival)
            yield f"{name} keeps it apart from {cluster.label(rival)} on {node}"


def _apart_rule(cluster: Cluster, rules: EffectiveRules, sid: str, rival: str) -> str:
    others = rules.group(rival)
    return _named(
        cluster,
        rules,
        rules.group(sid),
        lambda rule: rule.keeps_apart and not rule.resources.isdisjoint(others),
    )


def _named(
    cluster: Cluster, rules: EffectiveRules, sids: Collection[str], fits: Callable[[Rule], bool]
) -> str:
    return "rule " + listing(
        f"'{name}'"
        for name, rule in sorted(cluster.rules.items())
        if rule.enabled
        and name not in rules.rejected
        and not rule.resources.isdisjoint(sids)
        and fits(rule)
    )
