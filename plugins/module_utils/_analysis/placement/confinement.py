"""A pin stops only the balancer: HA would still recover a guest where it cannot start."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count

from ..._model.cluster import Cluster
from ..._model.config import Rule
from ..._model.errors import RefusedError
from ..._model.phrases import listing
from ..._model.rules import effective_rules
from ..._policy.accepted import accepts
from ..._policy.comments import CONFINES, awaits_rule, confined_guests, done_waiting
from ..._policy.document import Policy
from ..._policy.plan import check_feasible
from .mobility import mobility
from .reason import LASTING

_FINDINGS = ("guest-immobile", "guest-local-disk", "guest-needs-node-rule")


@dataclass(frozen=True)
class Confinement:
    """Guests that are kept together, or one alone, whose rules let HA take them too far."""

    sids: tuple[str, ...]
    nodes: frozenset[str]  # where all of them can start
    reasons: tuple[str, ...]
    own_rule: str | None  # the node rule that they are under already

    @property
    def gets_a_rule(self) -> bool:
        return bool(self.nodes) and self.own_rule is None


def newly_managed(have: Cluster, want: Cluster) -> set[str]:
    return want.ha_guests() - have.ha_guests()


def needing_a_look(have: Cluster, want: Cluster) -> set[str]:
    """Guests new to HA, those whose enrolment was cut off, and those that leave a rule of ours."""
    cut_off = {sid for sid, resource in have.resources.items() if awaits_rule(resource)}
    leaving = confined_guests(have.rules.values()) - confined_guests(want.rules.values())
    return newly_managed(have, want) | (cut_off | leaving) & want.ha_guests()


def confinements(have: Cluster, want: Cluster) -> Iterator[Confinement]:
    """`have` holds the guests' configurations."""
    subjects = needing_a_look(have, want)
    if not subjects:
        return
    mobilities, rules = mobility(have), effective_rules(want)
    limited = {sid: one.startable_on for sid, one in mobilities.items() if one.startable_on}
    node_rules = (rule for rule in want.rules.values() if rule.is_node_rule and rule.enabled)
    rule_of = {sid: rule.name for rule in node_rules for sid in rule.resources}
    for group in sorted(map(sorted, set(map(rules.group, subjects)))):
        sids = tuple(sid for sid in group if sid in limited)
        if subjects.isdisjoint(sids):
            continue
        nodes = frozenset.intersection(*(limited[sid] for sid in sids))
        if not nodes.issuperset(rules.allowed(sids[0], want.nodes)):
            limits = (limit for sid in sids for limit in mobilities[sid].limits)
            lasting = (limit for limit in limits if limit.code in LASTING)
            reasons = tuple(dict.fromkeys(limit.text for limit in lasting if limit.starts_on))
            own_rule = next((rule_of[sid] for sid in group if sid in rule_of), None)
            yield Confinement(sids, nodes, reasons, own_rule)


def confined(have: Cluster, want: Cluster, policy: Policy) -> tuple[Cluster, list[Rule]]:
    """`want` with a strict rule for each newcomer that cannot start everywhere, and those rules."""
    needs = list(confinements(have, want))
    if problems := [
        _refusal(need, want)
        for need in needs
        if not (need.gets_a_rule or all(accepts(policy, _FINDINGS, sid, want) for sid in need.sids))
    ]:
        raise RefusedError("\n".join(problems), problems=problems)
    return with_confining_rules(have, want, needs)


def with_confining_rules(
    have: Cluster, want: Cluster, needs: Iterable[Confinement]
) -> tuple[Cluster, list[Rule]]:
    rules, added = dict(want.rules), {}
    for need in (need for need in needs if need.gets_a_rule):
        rule = _rule_for(need.nodes, rules)
        rule = replace(rule, resources=rule.resources.union(need.sids))
        rules[rule.name] = added[rule.name] = rule
    resources = {sid: done_waiting(resource) for sid, resource in want.resources.items()}
    want = replace(want, resources=resources, rules=rules)
    try:
        check_feasible(have, want)
    except RefusedError as error:
        lead = "Guests that cannot start on every node need a strict rule, which does not fit."
        raise RefusedError(f"{lead} {error}", **error.details) from None
    return want, [rule for rule in added.values() if rule != have.rules.get(rule.name)]


def _rule_for(nodes: frozenset[str], rules: dict[str, Rule]) -> Rule:
    """Ours for these nodes, under the first name that no other rule has."""
    stem = f"evenkeel-only-{'-'.join(sorted(nodes))}"[:60]
    table = dict.fromkeys(sorted(nodes), 0)
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    empty = (
        Rule(name, "node-affinity", frozenset(), nodes=table, strict=True, comment=CONFINES)
        for name in names
    )
    return next(
        stored
        for rule in empty
        if replace(stored := rules.get(rule.name, rule), resources=frozenset()) == rule
    )


def _refusal(need: Confinement, cluster: Cluster) -> str:
    guests, why = listing(map(cluster.label, need.sids)), "; ".join(need.reasons)
    if not need.nodes:
        return (
            f"{guests} are kept together, but no node can start them all ({why})."
            " Take one out of the rule."
        )
    return (
        f"{guests} can start only on {listing(sorted(need.nodes))} ({why}), but rule"
        f" {need.own_rule} would let HA recover it elsewhere. Make that rule strict with only those"
        " nodes, or take the guest out of it, and it gets such a rule of its own. If it can start"
        f" there after all, `accept` the finding {_FINDINGS[0]} for it."
    )
