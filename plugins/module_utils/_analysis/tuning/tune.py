"""Choose the balancer's settings by replaying the cluster's recorded load."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any, Literal

from ..._model.cluster import Cluster
from ..._model.config import AUTO_REBALANCE, HOLD_DURATION, MARGIN, METHOD, MODE, THRESHOLD, Crs
from ..._model.phrases import count, duration, listing
from ..._model.scheduler.balancer import bundles
from ..._model.scheduler.forecast import forecast
from ..._model.scheduler.rounds import Rounds
from ..history.guest_load import DAY, HOUR, RecordedLoad, recorded_load, with_trends
from .replay import OFF, Candidate, Setting, replay

MOST_GUESTS_TUNED_UNASKED = 500

Verdict = Literal["balance", "leave_off", "unknown"]

MARGINS = (1, 3, 5, 10)
HOLDS = (3, 12, 30)
USUAL_HOLD = 12  # two minutes: longer than any spike that a minute's average can hide
SHORTEST_HISTORY = 6 * HOUR
TOLERATED_TIME = 5  # percent of the time out of balance
WORTHWHILE = 0.25  # the part of the excess imbalance that the balancer must remove
MOST_TOPSIS_CANDIDATES = 10_000  # guests times nodes
_EXACT_REPLAYS = 3
_API_KEYS = {
    "mode": MODE,
    "auto_rebalance": AUTO_REBALANCE,
    "threshold": THRESHOLD,
    "margin": MARGIN,
    "hold_duration": HOLD_DURATION,
    "method": METHOD,
}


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


def tune(cluster: Cluster, target: float | None = None) -> Tuning:
    """Only enrolled guests that are not pinned move, so pass the cluster as it is meant to be."""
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
    if lack := _lack_of_history(load):
        return Tuning("unknown", lack, target)

    with_topsis = len(load.sids) * nodes <= MOST_TOPSIS_CANDIDATES
    settings = dict.fromkeys([*_grid(target, with_topsis), *filter(None, [present])])
    off, *quick = replay(settled.after, load, [OFF, *settings], target, exact=False)
    results = {candidate.setting: candidate for candidate in quick}
    best = None
    if _needs_balancer(off):
        best = _confirmed_choice(settled.after, load, results, off, target)
    return Tuning(
        verdict="balance" if best else "leave_off",
        reason=_reason(best, off, list(results.values()), load, target),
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
    scaled = (min(max(round(target * factor), 1), 99) for factor in (0.7, 1, 1.5, 2))
    thresholds = sorted({*scaled, 30})
    grid = list(product(thresholds, MARGINS, HOLDS, ["bruteforce"]))
    if with_topsis:
        grid += product(thresholds, MARGINS, [USUAL_HOLD], ["topsis"])
    return [Setting(*values) for values in grid]


def _lack_of_history(load: RecordedLoad) -> str:
    if 2 * len(load.unrecorded) >= len(load.sids):
        return (
            f"The snapshot has no history for {len(load.unrecorded)} of"
            f" {count(len(load.sids), 'running guest')}. Take it with `gather: history`."
        )
    if load.seconds < SHORTEST_HISTORY:
        return (
            f"The history covers only {duration(load.seconds)}. Tuning needs"
            f" {duration(SHORTEST_HISTORY)}, and a week is better."
        )
    return ""


def _needs_balancer(off: Candidate) -> bool:
    """The last day counts by itself, so that a new imbalance is not lost in a quiet week."""
    return max(off.out_of_balance, off.out_of_balance_last_day) > TOLERATED_TIME


def _confirmed_choice(
    cluster: Cluster,
    load: RecordedLoad,
    results: dict[Setting, Candidate],
    off: Candidate,
    target: float,
) -> Candidate | None:
    """Choose, replay the choice exactly, and choose again. Updates `results` as it goes."""
    for _attempt in range(_EXACT_REPLAYS):
        choice = _calmest(list(results.values()), off, target)
        if choice is None or choice.exact:
            return choice
        [results[choice.setting]] = replay(cluster, load, [choice.setting], target, exact=True)
    confirmed = [candidate for candidate in results.values() if candidate.exact]
    return _calmest(confirmed, off, target) or _calmest(list(results.values()), off, target)


def _calmest(candidates: Sequence[Candidate], off: Candidate, target: float) -> Candidate | None:
    """The fewest migrations among those that never bounce and do nearly as well as the best."""
    helpful = [one for one in candidates if _helps(one, off) and not (one.bounces or one.restless)]
    if not helpful:
        return None
    best = min(helpful, key=lambda one: one.excess)
    slack = min(0.1 * (off.excess - best.excess), 1.0)
    good_enough = [
        one
        for one in helpful
        if one.excess <= best.excess + slack
        and one.out_of_balance <= best.out_of_balance + TOLERATED_TIME
    ]
    return min(
        good_enough,
        key=lambda one: (
            one.migrations,
            one.setting.method != "bruteforce",
            abs(one.setting.threshold - target),
            -one.setting.margin,
            abs(one.setting.hold_duration - USUAL_HOLD),
        ),
    )


def _helps(candidate: Candidate, off: Candidate) -> bool:
    return candidate.migrations > 0 and candidate.excess <= (1 - WORTHWHILE) * off.excess


def _reason(
    best: Candidate | None,
    off: Candidate,
    candidates: Sequence[Candidate],
    load: RecordedLoad,
    target: float,
) -> str:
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
        share = f"{best.out_of_balance:.0f} %"
        effect = (
            "does not shorten that, but brings"
            if share == f"{off.out_of_balance:.0f} %"
            else f"brings that to {share}, and"
        )
        return (
            f"{alone}. The recommended setting {effect} the mean"
            f" imbalance from {off.mean_imbalance:.0f} % to {best.mean_imbalance:.0f} %, with"
            f" {count(best.migrations, 'migration')} in {span}{restarts}."
        )
    if not _needs_balancer(off):
        return f"{alone}, so there is nothing for the balancer to do."
    if any(_helps(one, off) for one in candidates):
        return f"{alone}, but every setting that helps sends guests back and forth."
    return f"{alone}, but no setting improves on that by much."


def _limits(load: RecordedLoad, with_topsis: bool) -> list[str]:
    averages = listing([duration(step) for step in dict.fromkeys([load.steps[-1], load.steps[0]])])
    limits = [
        f"History holds averages over {averages}, and Proxmox decides on samples 10 s apart."
        " Shorter spikes do not show here, so a short hold may move more guests than foretold.",
        "The replay starts from today's placement and takes the past load for the coming one.",
        "Every migration is taken to succeed within one round and to add no load of its own.",
        "What a node uses beyond its guests is held at its present level.",
    ]
    if load.unrecorded:
        limits.append(
            f"Without history, and held at their present load: {listing(load.unrecorded)}."
        )
    if load.drifting:
        limits.append(
            f"Taken to go on rising or falling as on every day so far: {listing(load.drifting)}."
        )
    if not with_topsis:
        limits.append("The topsis method was not tried: it takes too long on a cluster this large.")
    return limits
