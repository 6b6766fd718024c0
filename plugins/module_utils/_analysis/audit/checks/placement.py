"""Do the rules mean what you think? Where guests stand against them now."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from ...._model.cluster import Cluster
from ...._model.config import Rule
from ...._model.phrases import count, listing
from ..context import AuditContext
from ..finding import Finding, Severity

Breaches = Mapping[str, list[str]]  # rule name: the guests that break it


def placement_findings(context: AuditContext) -> Iterator[Finding]:
    lasting = _breaches(context, context.settled)
    passing = {
        n: sids for n, sids in _breaches(context, context.cluster).items() if n not in lasting
    }
    new = {
        n: s for n, s in passing.items() if context.before.rules.get(n) != context.cluster.rules[n]
    }
    old = {name: sids for name, sids in passing.items() if name not in new}
    if lasting:
        expected = "HA has no move that corrects it."
        remedy = "Make room on a node that the rule allows, or change the rule."
        yield _violated(context, lasting, "warning", expected, remedy)
    if old:
        expected = "HA should move guests to correct it within a round."
        remedy = "If it lasts, look for failed migrations in the task log."
        yield _violated(context, old, "warning", expected, remedy)
    if new:
        expected = "HA will move guests to correct it as soon as the policy is applied."
        remedy = "Apply the policy at a time when those moves do no harm."
        if restarted := _relocated_containers(context, new):
            expected += f" That restarts {context.cluster.labels(restarted)}."
            remedy += " A restart needs `evenkeel_allow_restarts=true`."
        yield _violated(context, new, "warning" if restarted else "info", expected, remedy)
    yield from _failback(context)


def _relocated_containers(context: AuditContext, breaches: Breaches) -> list[str]:
    bound = context.with_partners(sid for sids in breaches.values() for sid in sids)
    guests = (context.cluster.guests[sid] for sid in sorted(bound & context.started))
    return [
        guest.sid
        for guest in guests
        if guest.is_container and guest.running
        if context.settled.guests[guest.sid].node != guest.node
    ]


def _breaches(context: AuditContext, cluster: Cluster) -> Breaches:
    found = {rule.name: _breaking(context, cluster, rule) for rule in context.in_force}
    return {name: sids for name, sids in found.items() if sids}


def _breaking(context: AuditContext, cluster: Cluster, rule: Rule) -> list[str]:
    places = {
        sid: node
        for sid in sorted(rule.resources & context.started)
        if not cluster.nodes[node := cluster.guests[sid].node].offline
    }
    if rule.is_node_rule:
        return [sid for sid, node in places.items() if node not in context.rules.tables[sid]]
    if rule.keeps_together:
        return list(places) if len(set(places.values())) > 1 else []
    sharing = Counter(places.values())
    return [sid for sid, node in places.items() if sharing[node] > 1]


def _violated(
    context: AuditContext, breaches: Breaches, severity: Severity, expected: str, remedy: str
) -> Finding:
    guests = context.cluster.guests
    told = (
        f"{name} by {listing((f'{guests[sid].label} on {guests[sid].node}' for sid in sids), 3)}"
        for name, sids in breaches.items()
    )
    return Finding(
        "rule-violated",
        severity,
        (*breaches, *sorted({sid for sids in breaches.values() for sid in sids})),
        f"Broken where the guests run now: {listing(told, 4)}. {expected}",
        remedy,
        {"rules": dict(breaches)},
        about=tuple(breaches),
    )


def _failback(context: AuditContext) -> Iterator[Finding]:
    cluster, moves = context.cluster, {}
    for sid in sorted(context.started.intersection(context.rules.tables)):
        table, here = context.rules.tables[sid], cluster.guests[sid].node
        if not cluster.resources[sid].fails_back or here not in table:
            continue
        better = [node for node in table if table[node] > table[here] and node in cluster.nodes]
        target = context.settled.guests[sid].node
        if target in better:
            moves[sid] = f"from {here} to {target}"
        elif away := [node for node in better if not cluster.nodes[node].online]:
            moves[sid] = f"from {here} to {away[0]} once that is back"
    if not moves:
        return
    containers = [sid for sid in moves if cluster.guests[sid].is_container]
    yield Finding(
        "failback-moves",
        "warning",
        tuple(moves),
        f"Failback will move {count(len(moves), 'guest')} to a node of higher priority, balancer or"
        f" not: {listing((f'{cluster.label(sid)} {move}' for sid, move in moves.items()), 4)}."
        + (f" That restarts {cluster.labels(containers)}." if containers else ""),
        "If they should stay where they are:",
        {"moves": moves},
        {"resources": [{"guests": list(moves), "failback": False}]},
    )
