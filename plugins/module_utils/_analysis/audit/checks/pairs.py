"""Guests whose names say that they back each other up, and that no rule keeps apart."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from ...._model.cluster import Cluster, Guest
from ...._model.config import Rule
from ...._model.phrases import clauses, count
from ...._model.rules import check_rules
from ...._policy.selectors import select
from ..context import AuditContext
from ..finding import Finding
from .rules import with_rules_enabled

_MEMBER = re.compile(
    r"([a-z](?:.*[a-z]|.*\d(?=[-_]))?)"
    r"(?:[-_]?0*\d{1,2}|[-_](?:[abc]|primary|secondary|master|replica|standby))"
)
_ROLE = re.compile(
    r"(?<![a-z])(?:primary|secondary|master|slave|replica|standby|active|passive)(?![a-z])"
)
_SIDE = re.compile(r"(?<=\d)[abc]$")  # as in sql01a
LARGEST_SET = 3  # a pair or a quorum; more is a farm, which is spread rather than kept apart

Families = Mapping[str, Sequence[str]]  # the common part of their names: sids


def pair_findings(context: AuditContext) -> Iterator[Finding]:
    cluster = context.cluster
    spread = {sid for one in context.policy.spread for sid in select(cluster, one.selection)}
    families = {
        stem: sids
        for stem, sids in families_in_use(context).items()
        if not spread.issuperset(sids)
        if not any(_declared(context, *pair) for pair in combinations(sids, 2))
    }
    if not families:
        return
    told = []
    places = [(sids, {cluster.guests[sid].node for sid in sids}) for sids in families.values()]
    for sids, nodes in sorted(places, key=lambda pair: len(pair[1]) > 1):
        told.append(cluster.labels(sids) + (f", on {min(nodes)}" if len(nodes) == 1 else ""))
    rules = [
        {"name": r.name, "type": r.type, "affinity": r.affinity, "resources": sorted(r.resources)}
        for r in _possible_rules(context, families)
    ]
    yield Finding(
        "undeclared-pair",
        "info",
        tuple(sid for sids in families.values() for sid in sids),
        f"Judging by their names, {count(len(families), 'set')} of guests may be redundant, and no"
        f" rule stops them from sharing a node: {clauses(told, 4)}.",
        "If they are, put them under HA with a keep-apart rule" + (":" if rules else "."),
        {"sets": {stem: list(sids) for stem, sids in families.items()}},
        {"rules": rules} if rules else {},
    )


def families_in_use(context: AuditContext) -> Families:
    guests = context.cluster.guests.values()
    return _families(one for one in guests if one.running or one.sid in context.started)


def redundant_by_name(cluster: Cluster) -> set[str]:
    """Wider than the finding: also `dns` beside `dns2`, any `db-replica`, a stopped twin."""
    guests = [guest for guest in cluster.guests.values() if not guest.template]
    sets = [*_families(guests).values(), *_families(guests, unnumbered=True).values()]
    in_a_role = (one.sid for one in guests if _ROLE.search((one.name or "").lower().split(".")[0]))
    return {sid for sids in sets for sid in sids}.union(in_a_role)


def _families(guests: Iterable[Guest], *, unnumbered: bool = False) -> Families:
    families = defaultdict(list)
    for guest in guests:
        host, dot, domain = (guest.name or "").lower().partition(".")
        if match := _MEMBER.fullmatch(host):
            families[match[1] + dot + domain].append(guest.sid)
        elif unnumbered and host:
            families[_SIDE.sub("", host) + dot + domain].append(guest.sid)
    return {
        stem: sorted(sids)
        for stem, sids in sorted(families.items())
        if 2 <= len(sids) <= LARGEST_SET
    }


def _declared(context: AuditContext, one: str, other: str) -> bool:
    rules = context.rules
    if other in rules.rivals(one) or other in rules.partners(one):
        return True
    return set(context.preferred(one)).isdisjoint(context.preferred(other))


def _possible_rules(context: AuditContext, families: Families) -> list[Rule]:
    """Those that Proxmox would take, and that leave a node to spare."""
    rules = {}
    for stem, sids in families.items():
        name = f"{re.sub(r'[^a-z0-9_-]', '-', stem)}-apart"
        free = name not in context.cluster.rules and len(sids) < len(context.online)
        if free and context.protected.issuperset(sids):
            rules[name] = Rule(name, "resource-affinity", frozenset(sids), "negative")
    if not rules:
        return []
    # Beside the rules of today, and beside those that the other remedies add.
    beside = (context.in_force, with_rules_enabled(context)[0].rules.values())
    nodes = context.cluster.nodes
    refused = {name for others in beside for name in check_rules([*others, *rules.values()], nodes)}
    return [rule for name, rule in rules.items() if name not in refused]
