"""Would we have survived the loss of each node when memory was at its fullest?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ...._model.clock import time_text
from ...._model.phrases import any_one_of, gibibytes, listing
from ...capacity.failover import Loss
from ...history.guest_load import recorded_load
from ...history.peaks import at_own_peaks, memory_peaks
from ..context import AuditContext
from ..finding import Finding
from .losses import overfilling

_TOLD_IN_FULL = 3


def peak_findings(context: AuditContext) -> Iterator[Finding]:
    """A loss that overfills a node even now is left to `failover-memory`."""
    fitting = {node for node, loss in context.losses.items() if not loss.overfull}
    if not fitting or context.policy.failover.memory_basis == "configured":
        return
    settled = context.settled
    if not any(guest.history for guest in settled.guests.values()):
        return
    load = recorded_load(settled)
    if not load.steps:
        return
    failing: dict[str, tuple[int, Loss]] = {}
    for time, cluster in memory_peaks(settled, load):
        for node, loss in context.losses_of(cluster).items():
            if node in fitting and loss.overfull:
                failing.setdefault(node, (time, loss))
    if failing:
        yield _at_peak(context, failing)
    if rest := fitting - failing.keys():
        losses = context.losses_of(at_own_peaks(settled, load))
        if tight := [losses[node] for node in sorted(rest) if losses[node].overfull]:
            yield _if_peaks_meet(tight)


def _at_peak(context: AuditContext, failing: Mapping[str, tuple[int, Loss]]) -> Finding:
    worst = sorted(failing.values(), key=lambda one: -_short(one[1]))
    told = (
        f"at {time_text(context.cluster, time)}, {overfilling(loss)}"
        for time, loss in worst[:_TOLD_IN_FULL]
    )
    rest = [loss.node for _time, loss in worst[_TOLD_IN_FULL:]]
    nodes = tuple(sorted(failing))
    return Finding(
        "failover-memory-at-peak",
        "warning",
        nodes,
        f"The loss of {any_one_of(nodes)} fits in memory now, but not at a peak of the past week:"
        f" {'; '.join(told)}." + (f" It is the same for {listing(rest)}." if rest else ""),
        f"Free or add {gibibytes(_short(worst[0][1]))} on the nodes that overflow, or move guests"
        " away from them. Accept this if that peak will not come again.",
        {
            "times": {node: time for node, (time, _loss) in failing.items()},
            "losses": {loss.node: _overfull(loss) for _time, loss in worst},
        },
        about=nodes,
    )


def _if_peaks_meet(losses: Sequence[Loss]) -> Finding:
    """No recorded hour was like this, so it is no warning."""
    nodes, worst = tuple(loss.node for loss in losses), max(losses, key=_short)
    return Finding(
        "failover-memory-tight",
        "info",
        nodes,
        f"The loss of {listing(nodes)} fits in memory now and at the past week's peaks, but not if"
        f" all guests reach their own peak at once: then {overfilling(worst)}.",
        f"Free or add {gibibytes(_short(worst))} on the nodes that overflow. Accept this if those"
        " guests are never busy together.",
        {"losses": {loss.node: _overfull(loss) for loss in losses}},
        about=nodes,
    )


def _overfull(loss: Loss) -> dict[str, object]:
    return {node: use.as_dict() for node, use in loss.overfull.items()}


def _short(loss: Loss) -> int:
    return sum(use.short for use in loss.overfull.values())
