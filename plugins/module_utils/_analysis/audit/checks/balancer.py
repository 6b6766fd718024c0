"""What will the balancer do? Its settings, and the forecast of its next moves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ...._model.config import MARGIN, THRESHOLD
from ...._model.phrases import any_one_of, count, listing
from ...._model.scheduler.forecast import Forecast, forecast
from ..context import AuditContext
from ..finding import Finding, pin_patch, unknown
from .losses import overfilling

MANY_RESOURCES = 200
_SMALLER_MARGINS = (5, 1)
_STALLS = {
    "below_margin": "its best move gains less than the margin of {margin:g} %",
    "blocked": "its best move goes to the node of a stopped keep-apart partner, so HA refuses it,"
    " and no second choice is tried",
    "failed": "a guest that it could move is on a node that is not online, which stops it",
    "no_candidate": "pins and rules leave it no move",
}


def balancer_findings(context: AuditContext) -> Iterator[Finding]:
    yield from _fractions(context)
    yield from _on_start(context)
    if not context.cluster.crs.auto_rebalance:
        return
    yield from _inert(context)
    if not context.cluster.crs.balancing:
        return
    ahead = context.balancing
    if ahead is None or ahead.reason == "unknown":
        yield unknown("balancer-stalled", "Without every node's load, its moves are unknown.")
        return
    if ahead.reason in _STALLS and not ahead.migrations and context.balanced:
        yield _stalled(context, ahead)
    if ahead.reason == "oscillates":
        yield _oscillates(context, ahead)
    if ahead.reason == "max_moves":
        yield Finding(
            "balancer-oscillates",
            "unknown",
            (),
            f"The balancer has not stopped after {count(len(ahead.migrations), 'move')}, where"
            " the audit stops following it at this size. Whether it ends, and what later moves do"
            " to failover, is unknown.",
            "The `forecast` filter follows it to the end.",
        )
    if ahead.migrations:
        yield from _erodes(context, ahead)


def _fractions(context: AuditContext) -> Iterator[Finding]:
    crs = context.cluster.crs
    settings = {"threshold": (THRESHOLD, crs.threshold), "margin": (MARGIN, crs.margin)}
    small = {name: value for name, (_key, value) in settings.items() if 0 < value < 1}
    if small:
        yield Finding(
            "threshold-fraction",
            "warning",
            tuple(settings[name][0] for name in small),
            f"The balancer's {listing(f'{name} is {value:g} %' for name, value in small.items())}."
            " Early releases took fractions; read as percent, it moves guests for almost no gain.",
            "If that was meant as a fraction:",
            small,
            {"crs": {name: max(1, round(100 * value)) for name, value in small.items()}},
        )


def _on_start(context: AuditContext) -> Iterator[Finding]:
    resources, nodes = len(context.protected), len(context.online)
    if context.cluster.crs.rebalance_on_start and resources >= MANY_RESOURCES:
        yield Finding(
            "rebalance-on-start-at-scale",
            "warning",
            ("ha-rebalance-on-start",),
            f"Rebalance on start is on for {resources} resources. When many start together, as"
            f" after a power cut, the HA manager scores {count(nodes, 'node')} for each in one"
            " round, and every guest that it places elsewhere has to move before it boots.",
            "Let guests start where they are:",
            {"resources": resources, "nodes": nodes},
            {"crs": {"rebalance_on_start": False}},
        )


def _inert(context: AuditContext) -> Iterator[Finding]:
    crs, started = context.cluster.crs, len(context.started)
    policy_patch: dict[str, object] = {}
    if crs.mode == "basic":
        cause, remedy = "it does nothing in basic mode", "Choose a mode that measures load:"
        policy_patch = {"crs": {"mode": "dynamic"}}
    elif not crs.balancing:
        cause, remedy = "it does nothing with threshold and margin both 0", "Restore the defaults:"
        policy_patch = {"crs": {"threshold": 30, "margin": 10}}
    elif not context.balanced:
        cause = f"it may move none of the {count(started, 'started HA guest')}"
        remedy = "Enrol guests, lift pins, or give their node rules several nodes of top priority."
    else:
        return
    message = f"The balancer is switched on, but {cause}."
    data = {"mode": crs.mode, "started": started, "movable": len(context.balanced)}
    yield Finding(
        "balancer-inert", "warning", ("ha-auto-rebalance",), message, remedy, data, policy_patch
    )


def _stalled(context: AuditContext, ahead: Forecast) -> Finding:
    crs = context.cluster.crs
    margin = _freeing_margin(context) if ahead.reason == "below_margin" else None
    remedy = "`ansible-playbook evenkeel.pve.rebalance` plans the moves that Proxmox does not find."
    return Finding(
        "balancer-stalled",
        "warning",
        tuple(context.online),
        f"The imbalance is {ahead.final_imbalance:.1f} %, over the threshold of"
        f" {crs.threshold:g} %, and the balancer will move nothing:"
        f" {_STALLS[str(ahead.reason)].format(margin=crs.margin)}.",
        remedy if margin is None else f"{remedy} Or set a margin with which it moves:",
        {"imbalance": ahead.final_imbalance, "threshold": crs.threshold, "reason": ahead.reason},
        {} if margin is None else {"crs": {"margin": margin}},
    )


def _freeing_margin(context: AuditContext) -> int | None:
    """The largest that reaches the threshold, or else one that at least makes headway."""
    best = None
    for margin in (one for one in _SMALLER_MARGINS if one < context.cluster.crs.margin):
        trial = _with_margin(context, margin)
        if trial.reason == "below_threshold":
            return margin
        if trial.migrations and trial.reason != "oscillates":
            best = margin
    return best


def _with_margin(context: AuditContext, margin: float) -> Forecast:
    crs = context.cluster.crs.updated({MARGIN: margin})
    return forecast(replace(context.cluster, crs=crs), max_moves=context.most_moves)


def _oscillates(context: AuditContext, ahead: Forecast) -> Finding:
    cluster = context.cluster
    times = Counter(move.sid for move in ahead.migrations)
    sids = sorted(sid for sid, number in times.items() if number > 1) or sorted(times)
    remedy, policy_patch = (
        "Give each container a CPU limit, use dynamic mode, or pin them:",
        pin_patch(sids),
    )
    if not cluster.crs.margin and _with_margin(context, 5).reason != "oscillates":
        remedy, policy_patch = (
            "With a margin, a move has to gain something:",
            {"crs": {"margin": 5}},
        )
    return Finding(
        "balancer-oscillates",
        "warning",
        tuple(sids),
        f"The balancer would move {cluster.labels(sids)} back and forth without end, in"
        f" {cluster.crs.mode} mode with a margin of {cluster.crs.margin:g} %.",
        remedy,
        {"margin": cluster.crs.margin, "mode": cluster.crs.mode},
        policy_patch,
    )


def _erodes(context: AuditContext, ahead: Forecast) -> Iterator[Finding]:
    if not any(loss.survived for loss in context.losses.values()):
        return
    eroded = [
        loss
        for node, loss in context.losses_of(ahead.after).items()
        if loss.survived is False and context.losses[node].survived
    ]
    if not eroded:
        return
    sids = sorted({move.sid for move in ahead.migrations})
    told = (
        overfilling(loss)
        if loss.overfull
        else f"losing {loss.node} leaves {listing([*loss.stranded, *loss.unstartable])} down"
        for loss in sorted(eroded, key=lambda loss: loss.harm, reverse=True)
    )
    yield Finding(
        "balancer-erodes-failover",
        "warning",
        (*(loss.node for loss in eroded), *sids),
        f"The loss of {any_one_of(loss.node for loss in eroded)} is survived today, but not after"
        f" the balancer's {count(len(ahead.migrations), 'move')} of"
        f" {context.cluster.labels(sids)}: {listing(told, 3)}.",
        "Balance with `ansible-playbook evenkeel.pve.rebalance`, which keeps failover room, and"
        " leave Proxmox's balancer off:",
        {"moves": len(ahead.migrations), "nodes": [loss.node for loss in eroded]},
        {"crs": {"auto_rebalance": False}},
        about=tuple(loss.node for loss in eroded),
    )
