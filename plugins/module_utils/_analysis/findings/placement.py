"""Do the rules mean what you think? Where guests stand against them now."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from ..._model.cluster import Cluster
from ..._model.config import Rule
from ..._model.phrases import count, listing
from ..finding import Finding, Severity, guests_named
from ..survey import Survey

Breaches = Mapping[str, list[str]]  # rule name: the guests that break it


def placement_findings(survey: Survey) -> Iterator[Finding]:
    lasting = _breaches(survey, survey.settled)
    passing = {n: sids for n, sids in _breaches(survey, survey.cluster).items() if n not in lasting}
    new = {
        n: s for n, s in passing.items() if survey.before.rules.get(n) != survey.cluster.rules[n]
    }
    old = {name: sids for name, sids in passing.items() if name not in new}
    if lasting:
        outlook = "HA has no move that mends it."
        remedy = "Make room on a node that the rule allows, or change the rule."
        yield _violated(survey, lasting, "warning", outlook, remedy)
    if old:
        outlook = "HA should move guests to mend it within a round."
        remedy = "If it lasts, look for failed migrations in the task log."
        yield _violated(survey, old, "warning", outlook, remedy)
    if new:
        outlook = "HA will move guests to mend it as soon as the policy is applied."
        remedy = "Apply the policy at a time when those moves are welcome."
        if restarted := _relocated_containers(survey, new):
            outlook += f" That restarts {guests_named(survey.cluster, restarted)}."
            remedy += " A restart needs `evenkeel_allow_restarts=true`."
        yield _violated(survey, new, "warning" if restarted else "info", outlook, remedy)
    yield from _failback(survey)


def _relocated_containers(survey: Survey, breaches: Breaches) -> list[str]:
    bound = survey.with_partners(sid for sids in breaches.values() for sid in sids)
    guests = (survey.cluster.guests[sid] for sid in sorted(bound & survey.started))
    return [
        guest.sid
        for guest in guests
        if guest.is_container and guest.running
        if survey.settled.guests[guest.sid].node != guest.node
    ]


def _breaches(survey: Survey, cluster: Cluster) -> Breaches:
    found = {rule.name: _breaking(survey, cluster, rule) for rule in survey.in_force}
    return {name: sids for name, sids in found.items() if sids}


def _breaking(survey: Survey, cluster: Cluster, rule: Rule) -> list[str]:
    places = {
        sid: node
        for sid in sorted(rule.resources & survey.started)
        if cluster.nodes[node := cluster.guests[sid].node].status != "offline"
    }
    if rule.is_node_rule:
        return [sid for sid, node in places.items() if node not in survey.rules.tables[sid]]
    if rule.keeps_together:
        return list(places) if len(set(places.values())) > 1 else []
    sharing = Counter(places.values())
    return [sid for sid, node in places.items() if sharing[node] > 1]


def _violated(
    survey: Survey, breaches: Breaches, severity: Severity, outlook: str, remedy: str
) -> Finding:
    guests = survey.cluster.guests
    told = (
        f"{name} by {listing((f'{guests[sid].label} on {guests[sid].node}' for sid in sids), 3)}"
        for name, sids in breaches.items()
    )
    return Finding(
        "rule-violated",
        severity,
        (*breaches, *sorted({sid for sids in breaches.values() for sid in sids})),
        f"Broken where the guests run now: {listing(told, 4)}. {outlook}",
        remedy,
        {"rules": dict(breaches)},
        about=tuple(breaches),
    )


def _failback(survey: Survey) -> Iterator[Finding]:
    cluster, moves = survey.cluster, {}
    for sid in sorted(survey.started.intersection(survey.rules.tables)):
        table, here = survey.rules.tables[sid], cluster.guests[sid].node
        if not cluster.resources[sid].fails_back or here not in table:
            continue
        better = [node for node in table if table[node] > table[here] and node in cluster.nodes]
        target = survey.settled.guests[sid].node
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
        + (f" That restarts {guests_named(cluster, containers)}." if containers else ""),
        "If they should stay where they are:",
        {"moves": moves},
        {"resources": [{"guests": list(moves), "failback": False}]},
    )
