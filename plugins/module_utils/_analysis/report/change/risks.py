"""What could hurt, for each kind of change."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...._model.cluster import Cluster
from ...._model.phrases import any_one_of, count, gibibytes, listing
from ...._policy.document import FailoverSettings
from ...approval.plan import ChangePlan
from ...audit.finding import SEVERITIES, Severity
from ...capacity.drain import Drain
from ...capacity.failover import Loss
from ...capacity.quorum import keeps_quorum
from ...placement.memory import MemoryBudget
from ...rollout.drill_forecast import risk_of
from ...rollout.drill_plan import NODE_LOSS
from ...safeguards.pins import unpinned
from ..memory import TIGHT, memory_use
from .document import Risk
from .guests import GuestChange

NEEDS_UNREAD = Risk(
    "info",
    "Failover was judged here by quorum, rules and memory. Only the audit also checks that each"
    " guest can start on the node that it is sent to.",
)
_OUTAGES = {"shutdown": "until started again", "restart": "for the length of a restart"}


def of_guests(cluster: Cluster, guests: Sequence[GuestChange]) -> Iterator[Risk]:
    for action, effect in _OUTAGES.items():
        hit = [one for one in guests if one.action == action]
        if sure := {one.sid for one in hit if one.certainty != "may"}:
            yield Risk("warning", f"{count(len(sure), 'guest')} will be down {effect}.")
        if unsure := {one.sid for one in hit} - sure:
            yield Risk("warning", f"{count(len(unsure), 'guest')} may be down {effect}.")
    running = {sid for sid, guest in cluster.guests.items() if guest.running}
    if live := {one.sid for one in guests if one.action == "move"} & running:
        size = gibibytes(sum(cluster.guests[sid].maxmem or 0 for sid in live))
        yield Risk(
            "info",
            f"Live migration of {count(len(live), 'guest')}, with {size} of memory, loads the"
            " migration network. Each pauses for a moment.",
        )


def of_memory(have: Cluster, after: Cluster | Mapping[str, float] | None = None) -> Iterator[Risk]:
    now = memory_use(have)
    then = memory_use(after) if isinstance(after, Cluster) else after or {}
    for node in sorted(now, key=lambda node: -max(now[node], then.get(node, 0))):
        used, later = round(now[node]), round(then.get(node, now[node]))
        if max(used, later) >= TIGHT:
            change = f", and would use {later} % afterwards" if later != used else ""
            cache = have.nodes[node].zfs_cache
            share = f" {gibibytes(cache)} of that is ZFS cache." if cache else ""
            yield Risk("warning", f"{node} uses {used} % of its memory{change}.{share}")


def of_settings(have: Cluster, want: Cluster, fencing_told: bool = False) -> Iterator[Risk]:
    if dropped := have.ha_guests() - want.ha_guests():
        guests = count(len(dropped), "guest")
        yield Risk("warning", f"HA no longer restarts {guests} after the loss of a node.")
    fencing = sorted(_fencing(want) - _fencing(have))
    if fencing and not fencing_told:
        others = sum(
            guest.running and guest.node in fencing and not want.under_ha(sid)
            for sid, guest in want.guests.items()
        )
        along = f" That stops {count(others, 'guest')} outside HA too." if others else ""
        yield Risk(
            "warning",
            f"HA arms the watchdog on {listing(fencing)}: a node that is without quorum for 60 s"
            f" resets itself.{along}",
        )
    if want.crs.balancing and (not have.crs.balancing or unpinned(want) - unpinned(have)):
        yield from of_balancer(want)


def of_balancer(cluster: Cluster) -> Iterator[Risk]:
    if cluster.crs.balancing and (free := unpinned(cluster)):
        yield Risk(
            "info",
            f"The balancer may move {count(len(free), 'unpinned guest')} whenever the load calls"
            " for it, so other moves than those listed can follow.",
        )


def of_losses(cluster: Cluster, losses: Mapping[str, Loss]) -> Iterator[Risk]:
    """Afterwards. The worst loss is told in full."""
    fatal = [one for one in losses.values() if one.survived is False]
    fatal.sort(key=lambda one: one.harm, reverse=True)
    if fatal:
        yield Risk(
            "warning",
            f"Afterwards the loss of {any_one_of(one.node for one in fatal)} is not survived."
            f" Without {fatal[0].node}: {risk_of(cluster, fatal[0])}.",
        )
    if unsure := [node for node, loss in losses.items() if loss.survived is None]:
        yield Risk(
            "unknown",
            f"This run has not read enough to tell whether the loss of {any_one_of(unsure)} is"
            " survived afterwards. The audit does.",
        )


def of_findings(findings: Sequence[Mapping[str, Any]]) -> Iterator[Risk]:
    """The worst of each kind in its own words, and what the policy accepts."""
    alike: dict[tuple[str, str], list[Mapping[str, Any]]] = {}
    for one in findings:
        if one["severity"] != "info":
            alike.setdefault((one["id"], one["severity"]), []).append(one)
    for first, *others in alike.values():
        more = f" The findings have {len(others)} more like it." if others else ""
        yield Risk(first["severity"], first["message"] + more, first["id"])
    accepted = (one for one in findings if one["accepted"])
    for name, reason in dict.fromkeys((one["id"], one["reason"]) for one in accepted):
        yield Risk("info", f"The policy accepts the finding {name}: {reason}", name)


def of_verdict(findings: Sequence[Mapping[str, Any]]) -> Iterator[Risk]:
    """In an audit's own report, the findings follow at once."""
    nouns: dict[Severity, str] = {"unknown": "unanswered question"}
    for severity in SEVERITIES[:-1]:
        if ids := Counter(one["id"] for one in findings if one["severity"] == severity):
            tally = count(ids.total(), nouns.get(severity, severity))
            yield Risk(severity, f"The audit has {tally}: {listing(ids, len(ids))}.")


def of_drains(cluster: Cluster, drains: Sequence[Drain], reboots: bool) -> Iterator[Risk]:
    budget = MemoryBudget(cluster, FailoverSettings(memory_basis="used"))
    peaks = [
        (round(100 * use.needed / use.total), node, drain.node)
        for drain in drains
        for node, use in budget.after(drain.targets, ())[0].items()
    ]
    tight = sorted((peak for peak in peaks if peak[0] >= TIGHT), reverse=True)
    if tight:
        cases = (f"{node} to {used} % while {out} is empty" for used, node, out in tight)
        yield Risk("warning", f"The guests that arrive fill the memory of {listing(cases, 4)}.")
    if doubts := {sid for drain in drains for sid in drain.in_doubt}:
        yield Risk("unknown", f"It is unknown whether {count(len(doubts), 'guest')} can move.")
    up = cluster.reachable_nodes
    pairs = ((drain.node, other) for drain in drains for other in up if other != drain.node)
    if reboots and any(keeps_quorum(cluster, pair) is False for pair in pairs):
        yield Risk(
            "warning", "While a node reboots, the loss of one more costs the cluster its quorum."
        )
    if any(sid.startswith("ct:") for drain in drains for sid in drain.targets):
        yield Risk("warning", "A container restarts twice: when it leaves, and when it returns.")
    if drains:
        yield Risk("info", "While a node is empty, the others have less room for a failover.")


def of_drills(plan: ChangePlan) -> Iterator[Risk]:
    if NODE_LOSS in plan.drills:
        yield Risk("warning", f"The drill {NODE_LOSS} cuts the power of {plan.drill_node}.")


def _fencing(cluster: Cluster) -> set[str]:
    started = (sid for sid in cluster.ha_guests() if cluster.resources[sid].requested == "started")
    return {cluster.guests[sid].node for sid in started}
