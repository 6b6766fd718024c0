"""Would we have survived the loss of each node when memory was at its fullest?"""

from __future__ import annotations

from collections.abc import Iterator

from ...._model.clock import time_text
from ...._model.phrases import any_one_of, gibibytes, listing
from ...capacity.failover import Loss
from ...history.peaks import memory_peaks
from ..context import AuditContext
from ..finding import Finding
from .losses import overfilling

_TOLD_IN_FULL = 3


def peak_findings(context: AuditContext) -> Iterator[Finding]:
    """A loss that overfills a node even now is left to `failover-memory`."""
    fitting = {node for node, loss in context.losses.items() if not loss.overfull}
    if not fitting or context.policy.failover.memory_basis == "configured":
        return
    failing: dict[str, tuple[int, Loss]] = {}
    for time, cluster in memory_peaks(context.settled):
        for node, loss in context.losses_of(cluster).items():
            if node in fitting and loss.overfull:
                failing.setdefault(node, (time, loss))
    if not failing:
        return
    worst = sorted(failing.values(), key=lambda one: -_short(one[1]))
    told = (
        f"at {time_text(context.cluster, time)}, {overfilling(loss)}"
        for time, loss in worst[:_TOLD_IN_FULL]
    )
    rest = [loss.node for _time, loss in worst[_TOLD_IN_FULL:]]
    nodes = tuple(sorted(failing))
    yield Finding(
        "failover-memory-at-peak",
        "warning",
        nodes,
        f"The loss of {any_one_of(nodes)} fits in memory now, but not at a peak of the past week:"
        f" {'; '.join(told)}." + (f" It is the same for {listing(rest)}." if rest else ""),
        f"Free or add {gibibytes(_short(worst[0][1]))} on the nodes that overflow, or move guests"
        " away from them. Accept this if that peak will not come again.",
        {
            "times": {node: time for node, (time, _loss) in failing.items()},
            "losses": {
                loss.node: {node: use.as_dict() for node, use in loss.overfull.items()}
                for _time, loss in worst
            },
        },
        about=nodes,
    )


def _short(loss: Loss) -> int:
    return sum(use.short for use in loss.overfull.values())
