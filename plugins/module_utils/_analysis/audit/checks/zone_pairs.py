"""Guests that back each other up, and would all be lost with one zone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...._model.config import Resource
from ...._model.errors import RefusedError
from ...._model.phrases import clauses, count
from ...._policy.parse_extras import read_spread
from ...._policy.section import Mistakes
from ...._policy.selectors import select
from ...._policy.spread import with_spreads, zone_nodes
from ..context import AuditContext
from ..finding import Finding
from .pairs import Families, families_in_use

_SETS_SHOWN = 4


def zone_pair_findings(context: AuditContext) -> Iterator[Finding]:
    cluster = context.cluster
    zones = zone_nodes(cluster, context.policy)
    zone_of = {node: zone for zone, nodes in zones.items() for node in nodes}
    if len(set(zone_of.values())) < 2:
        return
    sets, homes = {}, {}
    for name, sids in _redundant_sets(context).items():
        home, *others = {zone_of.get(context.settled.guests[sid].node) for sid in sids}
        if home and not others:
            sets[name], homes[name] = sids, home
    if not sets:
        return
    told = [f"{cluster.labels(sids)} in {homes[name]}" for name, sids in sets.items()]
    free = {name: sids for name, sids in sets.items() if _can_spread(context, sids)}
    patch = _patch(context, free)
    remedy = ""
    if held := [sid for name, sids in sets.items() if not (patch and name in free) for sid in sids]:
        remedy = (
            f"Rules, disks or devices hold {cluster.labels(held)}: change them so that each set"
            " reaches a second zone. "
        )
    if patch and (stay := [sids[-1] for sids in free.values() if _stays_put(context, sids)]):
        remedy += (
            f"First migrate {cluster.labels(stay)} to another zone: `rebalance` moves no pinned"
            " guest and no container, and the spread would hold it where it is. "
        )
    if patch:
        remedy += "Add this to the policy, then run the playbooks apply and rebalance:"
    yield Finding(
        "pair-in-one-zone",
        "warning",
        tuple(sid for sids in sets.values() for sid in sids),
        f"Judging by rules and names, {count(len(sets), 'set')} of redundant guests would be lost"
        f" whole with one zone: {clauses(told, _SETS_SHOWN)}.",
        remedy.strip(),
        {"sets": {name: {"guests": list(sets[name]), "zone": homes[name]} for name in sets}},
        patch,
    )


def _redundant_sets(context: AuditContext) -> Families:
    """By a name for their spread. A guest is in one set, since it can be in one spread."""
    cluster, spreads = context.cluster, context.policy.spread
    across_zones = (one for one in spreads if one.across == "zones")
    taken = {sid for one in across_zones for sid in select(cluster, one.selection)}
    apart = [
        (rule.name, sorted(rule.resources & context.started))
        for rule in context.in_force
        if rule.type == "resource-affinity" and not rule.keeps_together
    ]
    names = {one.name for one in spreads}
    sets = {}
    for name, sids in [*apart, *families_in_use(context).items()]:
        if len(set(map(context.rules.group, sids))) < 2 or not taken.isdisjoint(sids):
            continue
        while name in names:
            name += "-zones"
        sets[name] = sids
        names.add(name)
        taken |= context.with_partners(sids)
    return sets


def _can_spread(context: AuditContext, sids: Sequence[str]) -> bool:
    """A spread is a node rule, and a guest can have only one."""
    limits = (limit for sid in sids for limit in context.mobility[sid].limits)
    tied = any(limit.blocks and limit.code != "container" for limit in limits)
    return not tied and not any(sid in context.rules.tables for sid in sids)


def _stays_put(context: AuditContext, sids: Sequence[str]) -> bool:
    return all(context.pinned_by(sid) or context.cluster.guests[sid].is_container for sid in sids)


def _patch(context: AuditContext, sets: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Empty where Proxmox would not take the spreads' rules."""
    cluster = context.cluster
    entries = [{"name": name, "guests": list(sids)} for name, sids in sets.items()]
    outside = [sid for sids in sets.values() for sid in sids if sid not in cluster.resources]
    enrolled = {**cluster.resources, **{sid: Resource(sid) for sid in outside}}
    spreads = tuple(read_spread(entry, "spread", Mistakes()) for entry in entries)
    try:
        with_spreads(replace(cluster, resources=enrolled), replace(context.policy, spread=spreads))
    except RefusedError:
        return {}
    patch = {"resources": [{"guests": outside}] if outside else [], "spread": entries}
    return {key: value for key, value in patch.items() if value}
