"""Spreads, compiled into one native node rule per zone.

The rules are the only record of which zone a member belongs to: its home. A member keeps its
home wherever it stands, so that an outage or a drain changes nothing.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from .._model.cluster import Cluster
from .._model.config import Rule
from .._model.errors import RefusedError
from .._model.load import occupies_node
from .._model.phrases import listing
from .._model.rules import check_rules, effective_rules
from .absent_nodes import without_absent_nodes
from .document import QDEVICE, Policy, Spread
from .section import Mistakes
from .selectors import Finder, vmid_of
from .values import read_node

_CLASHES = {
    "resource_in_two_node_rules": "a guest can be in only one node rule, and a spread is one",
    "group_in_two_node_rules": "guests kept together can be under only one node rule",
    "too_few_allowed_nodes": "more guests are kept apart than their zones have nodes",
}


@dataclass(frozen=True)
class SpreadState:
    """A spread on one cluster. Across nodes, each node is a zone."""

    spread: Spread
    zones: Mapping[str, tuple[str, ...]]  # zone: its nodes
    homes: Mapping[str, str]  # member: zone
    left_out: Mapping[str, str]  # member that no rule can hold: why

    @property
    def members(self) -> list[str]:
        return [*self.homes, *self.left_out]

    def zone_of(self, node: str) -> str | None:
        return next((zone for zone, nodes in self.zones.items() if node in nodes), None)

    def standing(self, cluster: Cluster) -> dict[str, int]:
        """Running members by the zone where they are now."""
        guests = (cluster.guests[sid] for sid in self.members)
        return self._count(self.zone_of(guest.node) for guest in guests if guest.running)

    def settled(self, cluster: Cluster) -> dict[str, int]:
        """Running members by `settles_in`, those on a lost node included."""
        running = (sid for sid in self.members if _meant_to_run(cluster, sid))
        return self._count(self.settles_in(cluster, sid) for sid in running)

    def settles_in(self, cluster: Cluster, sid: str) -> str | None:
        """A member away from home counts there, unless it could return and HA will not bring it."""
        here, home = self.zone_of(cluster.guests[sid].node), self.homes.get(sid)
        if home is None or home == here:
            return here
        could_return = any(cluster.nodes[node].online for node in self.zones[home])
        return here if could_return and not cluster.resources[sid].fails_back else home

    def rehomed(self, sids: Iterable[str], zone: str) -> SpreadState:
        moved = {sid: zone for sid in sids if sid in self.homes}
        return replace(self, homes={**self.homes, **moved})

    def released(self, sids: Collection[str]) -> SpreadState:
        return replace(self, homes={sid: z for sid, z in self.homes.items() if sid not in sids})

    def _count(self, zones: Iterable[str | None]) -> dict[str, int]:
        counts = Counter(zones)
        return {zone: counts[zone] for zone in self.zones}


def is_even(counts: Mapping[str, int]) -> bool:
    return max(counts.values(), default=0) - min(counts.values(), default=0) <= 1


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{zone} {number}" for zone, number in counts.items())


def zone_nodes(cluster: Cluster, policy: Policy) -> dict[str, tuple[str, ...]]:
    """Each zone's nodes. A zone that holds only the QDevice has none."""
    mistakes = Mistakes()
    zone_of: dict[str, str] = {}
    for zone, names in without_absent_nodes(policy, cluster).zones.items():
        for name in names:
            with mistakes.noted():
                node = name if name == QDEVICE else read_node(name, f"zones.{zone}", cluster)
                if zone_of.setdefault(node, zone) != zone:
                    mistakes.add(f"zones.{zone}: {node} is in {zone_of[node]} too. Keep it in one.")
    mistakes.raise_any()
    nodes = sorted(zone_of.keys() - {QDEVICE})
    return {zone: tuple(n for n in nodes if zone_of[n] == zone) for zone in sorted(policy.zones)}


def spread_states(cluster: Cluster, policy: Policy) -> list[SpreadState]:
    return [_state(cluster, policy, spread) for spread in policy.spread]


def spread_rule_names(cluster: Cluster, policy: Policy) -> set[str]:
    """The cluster's rules that belong to a spread of this policy."""
    marks = {_mark(spread) for spread in policy.spread}
    return {name for name, rule in cluster.rules.items() if rule.comment in marks}


def with_spreads(cluster: Cluster, policy: Policy) -> Cluster:
    """The cluster with each spread's rules. A newcomer gets the zone where it is."""
    states = spread_states(cluster, policy)
    _refuse(
        f"Spread {state.spread.name} cannot hold {listing(sids)}: {why}."
        for state in states
        for why, sids in _by_value(state.left_out, cluster).items()
    )
    return with_homes(cluster, states)


def with_homes(cluster: Cluster, states: Sequence[SpreadState]) -> Cluster:
    """The cluster with the rules that give these homes; refused if they clash with others."""
    if not states:
        return cluster
    marks = {_mark(state.spread) for state in states}
    rules = {name: rule for name, rule in cluster.rules.items() if rule.comment not in marks}
    owners = {}
    for state in states:
        for rule in _rules(cluster, state):
            if rule.name in rules:
                raise RefusedError(
                    f"Spread {state.spread.name} needs the rule name {rule.name}, which is taken."
                    " Rename the spread, the zone or that rule."
                )
            rules[rule.name], owners[rule.name] = rule, state.spread.name
    _refuse(_clashes(cluster, rules, owners))
    return replace(cluster, rules=rules)


def _state(cluster: Cluster, policy: Policy, spread: Spread) -> SpreadState:
    zones: dict[str, tuple[str, ...]] = {name: (name,) for name in sorted(cluster.nodes)}
    if spread.across == "zones":
        zones = {zone: nodes for zone, nodes in zone_nodes(cluster, policy).items() if nodes}
    zone_of = {node: zone for zone, nodes in zones.items() for node in nodes}
    stored = {
        sid: zone
        for zone in zones
        if (rule := cluster.rules.get(_rule_name(spread, zone))) and rule.comment == _mark(spread)
        for sid in rule.resources
        if not _loses_its_home(cluster, sid, rule, zones[zone])
    }
    rules = effective_rules(cluster)
    homes: dict[str, str] = {}
    left_out = {}
    finder = Finder(cluster)
    # A node that is down hides its guests' names. Those that were members remain so.
    members = {*finder.select(spread.selection), *finder.undecided(spread.selection) & set(stored)}
    for guest in (cluster.guests[sid] for sid in sorted(members, key=vmid_of)):
        # Guests kept together share a home, or Proxmox would drop their rules.
        family = [guest.sid, *sorted(rules.partners(guest.sid))]
        settled = (zone for sid in family if (zone := homes.get(sid) or stored.get(sid)))
        service = cluster.services.get(guest.sid)
        node = service.target if service and service.target else guest.node
        home = next(settled, zone_of.get(node))
        if guest.sid not in cluster.resources:
            left_out[guest.sid] = (
                "only HA resources can be in a rule. Select them under `resources` too and apply"
                " the policy, or exclude them from the spread"
            )
        elif home is None:
            left_out[guest.sid] = (
                f"{node} is in no zone. Add it to `zones`, or move the guests into a zone"
            )
        else:
            homes[guest.sid] = home
    return SpreadState(spread, zones, homes, left_out)


def _loses_its_home(cluster: Cluster, sid: str, rule: Rule, zone: Collection[str]) -> bool:
    """Its node has changed zone, or its rule is switched off: holding it there would move it."""
    guest = cluster.guests.get(sid)
    if guest is None or guest.node in zone:
        return False
    return not rule.enabled or guest.node in (rule.nodes or ())


def _meant_to_run(cluster: Cluster, sid: str) -> bool:
    guest = cluster.guests[sid]
    return guest.running or (not guest.stopped and occupies_node(cluster, guest))


def _rules(cluster: Cluster, state: SpreadState) -> Iterator[Rule]:
    for zone, nodes in state.zones.items():
        name = _rule_name(state.spread, zone)
        members = frozenset(sid for sid, home in state.homes.items() if home == zone)
        strict = True if state.spread.strict else None
        if name in cluster.rules and bool(cluster.rules[name].strict) == bool(strict):
            strict = cluster.rules[name].strict
        if members:
            table, mark = dict.fromkeys(nodes, 0), _mark(state.spread)
            yield Rule(name, "node-affinity", members, nodes=table, strict=strict, comment=mark)


def _clashes(
    cluster: Cluster, rules: Mapping[str, Rule], owners: Mapping[str, str]
) -> Iterator[str]:
    """Each rule of a spread that Proxmox would drop, with the rules that it clashes with."""
    blamed = check_rules(rules.values(), cluster.nodes)
    groups = [rule.resources for rule in rules.values() if rule.keeps_together and rule.enabled]
    for name in sorted(blamed.keys() & owners.keys()):
        members = rules[name].resources
        reach = members.union(*(group for group in groups if group & members))
        for cause in blamed[name]:
            others = [
                other
                for other, causes in blamed.items()
                if other != name and cause in causes and rules[other].resources & reach
            ]
            guests = sorted(reach & {sid for other in others for sid in rules[other].resources})
            yield (
                f"Spread {owners[name]} (rule {name}) clashes with rule {listing(others)} over"
                f" {listing(map(cluster.label, guests))}:"
                f" {_CLASHES.get(cause, cause.replace('_', ' '))}."
                " Exclude those guests from the spread, or change or prune that rule."
            )


def _refuse(problems: Iterable[str]) -> None:
    if found := list(problems):
        raise RefusedError("\n".join(found), problems=found)


def _by_value(reasons: Mapping[str, str], cluster: Cluster) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for sid, why in reasons.items():
        grouped.setdefault(why, []).append(cluster.label(sid))
    return grouped


def _rule_name(spread: Spread, zone: str) -> str:
    return f"spread-{_slug(spread.name)}-{_slug(zone)}"


def _mark(spread: Spread) -> str:
    """The comment by which we know our rules."""
    return f"evenkeel.pve spread {_slug(spread.name)}"


def _slug(name: str) -> str:
    """A rule's name takes few characters; the others become their code, to stay distinct."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda match: f"_{ord(match[0]):x}", name)
