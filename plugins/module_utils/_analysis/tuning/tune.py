"""Choose the balancer's settings by replaying the cluster's recorded load."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any, Literal

from ..._model.cluster import Cluster
from ..._model.config import AUTO_REBALANCE, HOLD_DURATION, MARGIN, METHOD, MODE, THRESHOLD, Crs
from ..._model.phrases import count, duration, listing
from ..._model.scheduler.balancer import bundles
from ..._model.scheduler.forecast import forecast
from ..._model.scheduler.rounds import Rounds
from ..._policy.document import DEFAULT_MIGRATIONS_PER_HOUR
from ..history.guest_load import DAY, RecordedLoad, lack_of_history, recorded_load, with_trends
from ..history.prediction import Variation, in_detail, varied
from .choice import SAFE_HOLD, Chooser, helps
from .replay import OFF, Candidate, Setting, replay

MOST_GUESTS_TUNED_UNASKED = 500

Verdict = Literal["balance", "leave_off", "unknown"]

THRESHOLDS = (0.5, 0.7, 1, 1.5)  # times the target
MARGINS = (1, 5, 10, 20, 30)
SHORT_HOLDS = (12, 60, 180)
TOPSIS_MARGIN = 10
TOLERATED_TIME = 5  # percent of the time out of balance
MOST_TOPSIS_CANDIDATES = 10_000  # guests times nodes
_TUNED = {
    "threshold": THRESHOLD,
    "margin": MARGIN,
    "hold_duration": HOLD_DURATION,
    "method": METHOD,
}
_API_KEYS = {"mode": MODE, "auto_rebalance": AUTO_REBALANCE, **_TUNED}


@dataclass(frozen=True)
class Tuning:
    verdict: Verdict
    reason: str
    target: float  # the imbalance above which the cluster counts as out of balance, in percent
    seconds: int = 0  # of history replayed
    candidates: Sequence[Candidate] = ()
    expected: Candidate | None = None  # the recommended one
    off: Candidate | None = None
    present: Candidate | None = None  # the cluster's own setting, if its balancer is on
    limits: Sequence[str] = ()

    @property
    def recommended(self) -> dict[str, Any]:
        """As the `crs` section of a policy."""
        if self.expected:
            return {"mode": "dynamic", "auto_rebalance": True, **asdict(self.expected.setting)}
        return {"auto_rebalance": False} if self.verdict == "leave_off" else {}

    @property
    def crs(self) -> dict[str, Any]:
        return {_API_KEYS[key]: value for key, value in self.recommended.items()}

    def as_dict(self) -> dict[str, Any]:
        off = self.off and self.off.as_dict()
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "recommended": self.recommended,
            "expected": self.expected and self.expected.as_dict(),
            "present": self.present and self.present.as_dict(),
            "without_balancer": off
            and {key: off[key] for key in ("out_of_balance", "excess", "mean_imbalance")},
            "candidates": [
                {**candidate.as_dict(), "recommended": candidate is self.expected}
                for candidate in self.candidates
            ],
            "target": self.target,
            "days": round(self.seconds / DAY, 2),
            "limits": list(self.limits),
        }


def tune(
    cluster: Cluster,
    target: float | None = None,
    *,
    most_per_hour: float = DEFAULT_MIGRATIONS_PER_HOUR,
    fixed: Collection[str] = (),
) -> Tuning:
    """Only enrolled guests that are not pinned move, so pass the cluster as it is meant to be.

    The `crs` keys in `fixed` keep the cluster's values, and the others are chosen to suit them.
    """
    nodes = sum(node.online for node in cluster.nodes.values())
    target = default_target(nodes) if target is None else target
    present = _setting_of(cluster.crs)
    dynamic = replace(cluster, crs=cluster.crs.updated({MODE: "dynamic"}))
    settled = forecast(dynamic, balancer=False)
    scheduler = Rounds(settled.after).scheduler
    if settled.unknown:
        reason = f"The snapshot has no load figures for {listing(settled.unknown)}."
        return Tuning("unknown", f"{reason} Take it again once they report.", target)
    if not bundles(scheduler):
        reason = "The balancer has nothing that it may move: it needs two online nodes"
        return Tuning("leave_off", f"{reason} and running HA guests that are not pinned.", target)
    load = with_trends(recorded_load(settled.after), settled.after)
    if lack := lack_of_history(load):
        return Tuning("unknown", lack, target)

    with_topsis = len(load.sids) * nodes <= MOST_TOPSIS_CANDIDATES
    given = {name: getattr(cluster.crs, name) for name, key in _TUNED.items() if key in fixed}
    grid = [Setting(**{**asdict(one), **given}) for one in _grid(target, with_topsis)]
    settings = dict.fromkeys([*grid, *filter(None, [present])])
    chooser = Chooser(settled.after, in_detail(load), target, most_per_hour)
    week = varied(chooser.load, settled.after, Variation())
    off, *tried = replay(settled.after, week, [OFF, *settings], target, exact=False)
    results = {candidate.setting: candidate for candidate in tried}
    best = None
    if _needs_balancer(off):
        best = chooser.choose([results[one] for one in dict.fromkeys(grid)], off)
    if best:
        results[best.setting] = best
    return Tuning(
        verdict="balance" if best else "leave_off",
        reason=_reason(best, off, tried, chooser),
        target=target,
        seconds=load.seconds,
        candidates=list(results.values()),
        expected=best,
        off=off,
        present=results[present] if present else None,
        limits=_limits(load, with_topsis),
    )


def default_target(nodes: int) -> int:
    """The imbalance of one node with half as much again as each other, and at least 3 %."""
    return max(round(100 * 0.5 / (max(nodes, 2) + 0.5)), 3)


def _setting_of(crs: Crs) -> Setting | None:
    if not crs.balancing or crs.mode != "dynamic":
        return None
    return Setting(crs.threshold, crs.margin, crs.hold_duration, crs.method)


def _grid(target: float, with_topsis: bool) -> list[Setting]:
    scaled = (min(max(round(target * factor), 1), 99) for factor in THRESHOLDS)
    thresholds = sorted({*scaled, 30})
    # Below the target, a short hold or topsis would only follow every swing.
    from_target = [threshold for threshold in thresholds if threshold >= round(target)]
    grid = list(product(thresholds, MARGINS, [SAFE_HOLD], ["bruteforce"]))
    grid += product(from_target, MARGINS, SHORT_HOLDS, ["bruteforce"])
    if with_topsis:
        grid += product(from_target, [TOPSIS_MARGIN], [SAFE_HOLD], ["topsis"])
    return [Setting(*values) for values in grid]


def _needs_balancer(off: Candidate) -> bool:
    """The last day counts by itself, so that a new imbalance is not lost in a quiet week."""
    return max(off.out_of_balance, off.out_of_balance_last_day) > TOLERATED_TIME


def _reason(
    best: Candidate | None, off: Candidate, candidates: Sequence[Candidate], chooser: Chooser
) -> str:
    load, target = chooser.load, chooser.target
    alone = (
        f"Left alone, the cluster is out of balance (above {target:g} %)"
        f" {off.out_of_balance:.0f} % of the time"
    )
    if best:
        span = (
            count(round(load.seconds / DAY), "day")
            if load.seconds >= DAY
            else duration(load.seconds)
        )
        restarts = f", {best.restarts} of them with a restart" if best.restarts else ""
        fewest, most = best.migrations_range or (best.migrations, best.migrations)
        share = f"{best.out_of_balance:.0f} %"
        effect = (
            "does not shorten that, but brings"
            if share == f"{off.out_of_balance:.0f} %"
            else f"brings that to {share}, and"
        )
        return (
            f"{alone}. The recommended setting {effect} the mean"
            f" imbalance from {off.mean_imbalance:.0f} % to {best.mean_imbalance:.0f} %, with"
            f" about {count(best.migrations, 'migration')} ({fewest} to {most}) in {span}"
            f"{restarts}."
        )
    if not _needs_balancer(off):
        return f"{alone}, so there is nothing for the balancer to do."
    if any(helps(one, off) for one in candidates):
        return (
            f"{alone}, but every setting that helps sends guests back and forth, or moves more"
            f" than {chooser.most_per_hour:g} in an hour."
        )
    return f"{alone}, but no setting improves on that by much."


def _limits(load: RecordedLoad, with_topsis: bool) -> list[str]:
    averages = listing([duration(step) for step in dict.fromkeys([load.steps[-1], load.steps[0]])])
    limits = [
        f"History holds averages over {averages}, and Proxmox decides on samples 10 s apart."
        " Shorter spikes do not show here, so a short hold may move more guests than forecast.",
        "The replay starts from today's placement, and expects a week much like the past one.",
        "Every migration is assumed to succeed within one round and to add no load of its own.",
        "What a node uses beyond its guests is held at its present level.",
    ]
    if load.unrecorded:
        limits.append(
            f"Without history, and held at their present load: {listing(load.unrecorded)}."
        )
    if load.drifting:
        limits.append(
            f"Assumed to keep rising or falling as on every day so far: {listing(load.drifting)}."
        )
    if not with_topsis:
        limits.append("The topsis method was not tried: it takes too long on a cluster this large.")
    return limits
