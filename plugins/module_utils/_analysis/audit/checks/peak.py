"""Would we survive the loss of each node when memory is at its fullest?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...._model.clock import time_text
from ...._model.phrases import any_one_of, gibibytes, listing
from ...capacity.failover import Loss
from ...history.guest_load import recorded_load
from ...history.peaks import likely_rise, memory_peaks
from ..context import AuditContext
from ..finding import Finding
from .losses import overfilling

_TOLD_IN_FULL = 3


@dataclass(frozen=True)
class _Overflow:
    time: int
    loss: Loss
    rise: float  # 0 if the peak as it was recorded is too much

    @property
    def short(self) -> int:
        return sum(use.short for use in self.loss.overfull.values())

    @property
    def gravity(self) -> tuple[bool, int]:
        return not self.rise, self.short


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
    rise = likely_rise(load)
    overflows = [
        _Overflow(time, loss, 0) if loss.overfull else _Overflow(time, _risen(loss, rise), rise)
        for time, cluster in memory_peaks(settled, load)
        for node, loss in context.losses_of(cluster).items()
        if node in fitting
    ]
    gravest: dict[str, _Overflow] = {}
    for overflow in sorted(overflows, key=lambda one: one.gravity, reverse=True):
        if overflow.short:
            gravest.setdefault(overflow.loss.node, overflow)
    if gravest:
        yield _at_peak(context, list(gravest.values()))


def _risen(loss: Loss, rise: float) -> Loss:
    memory = {
        node: replace(use, needed=round(use.needed * (1 + rise)))
        for node, use in loss.memory.items()
    }
    return replace(loss, overfull={node: use for node, use in memory.items() if use.short})


def _at_peak(context: AuditContext, overflows: Sequence[_Overflow]) -> Finding:
    """The gravest comes first."""
    told = (
        f"at {time_text(context.cluster, one.time)}"
        f"{f' plus {100 * one.rise:.2g} %' if one.rise else ''}, {overfilling(one.loss)}"
        for one in overflows[:_TOLD_IN_FULL]
    )
    rest = [one.loss.node for one in overflows[_TOLD_IN_FULL:]]
    nodes = tuple(sorted(one.loss.node for one in overflows))
    higher = ", or at one a little higher" if overflows[-1].rise else ""
    peak = f"a peak of the past week{higher}"
    if overflows[0].rise:
        peak = "a peak a little higher than the past week's"
    return Finding(
        "failover-memory-at-peak",
        "warning",
        nodes,
        f"The loss of {any_one_of(nodes)} fits in memory now, but not at {peak}:"
        f" {'; '.join(told)}." + (f" It is the same for {listing(rest)}." if rest else ""),
        f"Free or add {gibibytes(max(one.short for one in overflows))} on the nodes that overflow,"
        " or move guests away from them. Accept this if that peak will not come again.",
        {
            "times": {one.loss.node: one.time for one in overflows},
            "rise": {one.loss.node: round(100 * one.rise, 1) for one in overflows},
            "losses": {
                one.loss.node: {node: use.as_dict() for node, use in one.loss.overfull.items()}
                for one in overflows
            },
        },
        about=nodes,
    )
