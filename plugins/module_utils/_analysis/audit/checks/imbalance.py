"""Is the imbalance real?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from statistics import median, median_low

from ...._model.cluster import Guest
from ...._model.load import capacity_of, cluster_imbalance, imbalance, load_of, node_loads, usage_of
from ...._model.phrases import duration, gibibytes
from ...history.node_load import imbalance_over_time
from ...placement.fit import Fit
from ..context import AuditContext
from ..finding import Finding, unknown

SUSTAINED_SHARE = 0.5  # of the recorded time
# A hog has about half of the guests' load on its node, or a good part and twice the usual guest's.
DOMINANT_SHARE = 0.45
OUTSIZED_SHARE = 0.2
_FULLEST = 90  # percent of the memory of the node that would take the hog


def imbalance_findings(context: AuditContext) -> Iterator[Finding]:
    now = cluster_imbalance(context.cluster, "dynamic")
    if now is None:
        yield unknown("imbalance-not-sustained", "The imbalance is unknown: a node has no figures.")
        return
    yield from _passing(context, now)
    if now > context.cluster.crs.threshold:
        yield from _hog(context, now)


def _passing(context: AuditContext, now: float) -> Iterator[Finding]:
    threshold = context.cluster.crs.threshold
    histories = [context.cluster.nodes[name].history or {} for name in context.online]
    frame = next((f for f in ("day", "week") if all(f in one for one in histories)), None)
    points = imbalance_over_time(one[frame] for one in histories) if frame else []
    if not points:
        if now > threshold:
            message = f"The imbalance is {now:.1f} % now. No history shows whether that lasts."
            yield unknown("imbalance-not-sustained", message, context.online, "details, history")
        return
    values = [value for _time, value in points]
    share = sum(value > threshold for value in values) / len(values)
    if share < SUSTAINED_SHARE and (share or now > threshold):
        yield Finding(
            "imbalance-not-sustained",
            "info",
            tuple(context.online),
            f"The imbalance is {now:.1f} % now, but was over the threshold of {threshold:g} % for"
            f" only {100 * share:.1f} % of the last {duration(points[-1][0] - points[0][0])}"
            f" (median {median(values):.1f} %, peak {max(values):.1f} %). A balancer would move"
            " guests for short peaks.",
            "Leave the balancer off, or let `tune` choose a hold duration longer than the peaks.",
            {"now": now, "share_over": share, "median": median(values), "peak": max(values)},
        )


def _hog(context: AuditContext, now: float) -> Iterator[Finding]:
    cluster = context.cluster
    loads = node_loads(cluster, "dynamic")
    busiest = max(loads, key=loads.__getitem__)
    capacity = capacity_of(cluster.nodes[busiest]) or (1, 1)
    everywhere = {
        sid: load_of(usage, capacity)
        for sid, guest in cluster.guests.items()
        if guest.running and (usage := usage_of(guest))
    }
    weights = {sid: one for sid, one in everywhere.items() if cluster.guests[sid].node == busiest}
    total = sum(weights.values())
    if not total:
        return
    outsized = max(OUTSIZED_SHARE * total, 2 * median_low(everywhere.values()))
    fit = Fit(cluster, max_memory=_FULLEST, mobilities=context.mobility, rules=context.rules)
    remedies = [
        (after, sid, target)
        for sid, weight in weights.items()
        if weight >= min(DOMINANT_SHARE * total, outsized)
        for after, target in _moves(fit, cluster.guests[sid], weight, loads)
        if after <= cluster.crs.threshold
    ]
    if not remedies:
        return
    after, sid, target = min(remedies)
    guest = cluster.guests[sid]
    yield Finding(
        "single-hog",
        "info",
        (sid, busiest, target),
        f"One guest makes the imbalance: {guest.label} is {100 * weights[sid] / total:.0f} % of the"
        f" guests' load on {busiest}, with {gibibytes(guest.mem or 0)} in use. Moving it to"
        f" {target} takes the imbalance from {now:.1f} % to {after:.1f} %.",
        f"Move {sid} to {target} once, which needs no balancer."
        + (" It is a container, so the move restarts it." if guest.is_container else ""),
        {"sid": sid, "source": busiest, "target": target, "before": now, "after": after},
        about=(sid,),
    )


def _moves(
    fit: Fit, guest: Guest, weight: float, loads: Mapping[str, float]
) -> Iterator[tuple[float, str]]:
    """The imbalance after each move that HA would allow and the guest would survive."""
    usage = usage_of(guest) or (0, 0)
    if fit.rules.partners(guest.sid):
        return
    for target in loads:
        if target != guest.node and fit.judge([guest], target).fits:
            capacity = capacity_of(fit.cluster.nodes[target]) or (1, 1)
            after = {**loads, guest.node: max(0.0, loads[guest.node] - weight)}
            after[target] += load_of(usage, capacity)
            yield 100 * imbalance(list(after.values())), target
