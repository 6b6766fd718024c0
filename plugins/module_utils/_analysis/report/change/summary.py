"""What will change, in a few sentences. Whatever takes protection away comes first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ...._model.cluster import ROUND_SECONDS, Cluster
from ...._model.config import AUTO_REBALANCE, Crs
from ...._model.phrases import count, duration, listing
from ...._policy.parse_crs import API_KEYS
from ...approval.plan import ROLLOUT, ChangePlan, PlannedWrite
from ...approval.wording import node_facts
from ...approval.writes import CRS, EXISTS, STOP, FieldChange, field_changes

_MOST_NAMED = 6


def of_writes(cluster: Cluster, writes: Sequence[PlannedWrite]) -> Iterator[str]:
    """Their sum: a pin that is set and lifted again is no change."""
    changes = list(field_changes(writes))
    guests, rules = (_by_fate(changes, kind) for kind in ("resource", "rule"))
    pins = [one for one in changes if one.field == "auto_rebalance" and one.sid]
    pinned = [one.subject[1] for one in pins if one.new is False]
    freed = [one.subject[1] for one in pins if one.old is False]
    if any(one.subject == STOP for one in changes):
        yield "The emergency stop is lifted."
    yield from _of_crs([one for one in changes if one.subject == CRS])
    for noun, fate, names in (
        ("guest", "taken out of HA", guests["deleted"]),
        ("rule", "deleted", rules["deleted"]),
        ("guest", "unpinned", freed),
        ("guest", "enrolled in HA", guests["created"]),
        ("rule", "created", rules["created"]),
        ("rule", "edited", rules["edited"]),
        ("guest", "pinned against the balancer", pinned),
        ("guest", "with other HA settings", guests["edited"]),
    ):
        if names:
            named = cluster.labels(names, _MOST_NAMED) if noun == "guest" else listing(names)
            yield f"{count(len(names), noun)} {fate}: {named}."


def of_plan(cluster: Cluster, plan: ChangePlan) -> Iterator[str]:
    yield from node_facts(plan)
    if pending := {node: len(some) for node, some in (plan.packages or {}).items() if some}:
        most_first = sorted(pending.items(), key=lambda pair: -pair[1])
        yield f"Packages to install: {listing(f'{n} on {node}' for node, n in most_first)}."
    yield from of_writes(cluster, plan.writes)
    if plan.kind == ROLLOUT and plan.pilot:
        yield f"The balancer is tried on a pilot first: {cluster.labels(plan.pilot, _MOST_NAMED)}."
    if plan.drills:
        where = f", on {plan.drill_node}" if plan.drill_node else ""
        yield f"Live drills: {listing(plan.drills)}{where}."


def _by_fate(changes: Iterable[FieldChange], kind: str) -> dict[str, list[str]]:
    fates: dict[str, str] = {}
    for one in changes:
        if one.subject[0] == kind and one.field == EXISTS:
            fates[one.subject[1]] = "created" if one.new else "deleted"
        elif one.subject[0] == kind and one.field != "auto_rebalance":
            fates.setdefault(one.subject[1], "edited")
    return {
        wanted: [name for name, fate in fates.items() if fate == wanted]
        for wanted in ("created", "deleted", "edited")
    }


def _of_crs(changes: Sequence[FieldChange]) -> Iterator[str]:
    old = Crs().updated({one.field: one.old for one in changes})
    new = Crs().updated({one.field: one.new for one in changes})
    if old.auto_rebalance != new.auto_rebalance:
        yield f"The balancer is switched {'on' if new.auto_rebalance else 'off'}."
    settings = [
        f"{name.replace('_', ' ')} from {_spelled(name, was)} to {_spelled(name, will_be)}"
        for name, key in API_KEYS.items()
        if key != AUTO_REBALANCE and (was := getattr(old, name)) != (will_be := getattr(new, name))
    ]
    if settings:
        yield f"The scheduler: {listing(settings)}."
    elif changes and old.auto_rebalance == new.auto_rebalance:
        yield f"The scheduler's option is rewritten: {listing(one.field for one in changes)}."


def _spelled(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if name == "hold_duration":
        return duration(value * ROUND_SECONDS)
    return f"{value:g} %" if isinstance(value, float) else str(value)
