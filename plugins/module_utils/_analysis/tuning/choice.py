"""Which setting to recommend, and what to expect of it.

One replay is largely chance: a setting may look calm only because an early move fell well. So the
best few are judged on several likely weeks, and the winner's figures come from weeks that had no
part in choosing it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from ..._model.cluster import ROUND_SECONDS, Cluster
from ..history.guest_load import RecordedLoad
from ..history.migrations import BOUNCE_SECONDS
from ..history.prediction import Variation, varied
from .replay import Candidate, Setting, replay

# The balancer moves once in a hold, so with this one no guest can come back within the hour.
SAFE_HOLD = BOUNCE_SECONDS // ROUND_SECONDS
WORTHWHILE = 0.25  # the part of the excess imbalance that the balancer must remove

# What an unusual setting's cost is multiplied by. A shorter hold risks a bounce, which fails the
# rollout and which no history rules out. Topsis does not aim at imbalance, and stalls by chance.
_HANDICAP = 1.25
_POINTS_FOR_ALL_GUESTS = 10  # so moving a tenth of the guests must gain a point of mean imbalance
_USUAL_FINALISTS, _OTHER_FINALISTS = 10, 3
_CHOOSING_WEEKS = (Variation(2, 1.25), Variation(4, 1.5), Variation(5, 1.25))
_FORECAST_WEEKS = (
    Variation(0, 1.25),
    Variation(1, 1),
    Variation(2, 1.5),
    Variation(3, 1.25),
    Variation(4, 1.25),
    Variation(5, 1.5),
    Variation(6, 1.5),
)


@dataclass(frozen=True)
class Chooser:
    cluster: Cluster
    load: RecordedLoad  # in detail
    target: float
    most_per_hour: float

    def choose(self, candidates: Sequence[Candidate], off: Candidate) -> Candidate | None:
        """`candidates` and `off` are the figures of `load` itself."""
        usable = [one for one in candidates if helps(one, off) and self._passes(one)]
        usable.sort(key=self._rank)
        usual = [one for one in usable if _is_usual(one.setting)]
        others = [one for one in usable if not _is_usual(one.setting)]
        finalists = usual[:_USUAL_FINALISTS] + others[:_OTHER_FINALISTS]
        if not finalists:
            return None
        weeks = self._replays([one.setting for one in finalists], _CHOOSING_WEEKS, exact=False)
        judged = [_over([first, *more]) for first, more in zip(finalists, weeks, strict=True)]
        for finalist in sorted(filter(self._passes, judged), key=self._rank):
            [fresh] = self._replays([finalist.setting], _FORECAST_WEEKS, exact=True)
            if self._passes(expected := _over(fresh)):
                return expected
        return None

    def _passes(self, one: Candidate) -> bool:
        return one.passes_gates(self.most_per_hour)

    def _replays(
        self, settings: Sequence[Setting], variations: Sequence[Variation], *, exact: bool
    ) -> list[Sequence[Candidate]]:
        """For each setting, its figures in each week."""
        weeks = (varied(self.load, self.cluster, one) for one in variations)
        results = [replay(self.cluster, week, settings, self.target, exact=exact) for week in weeks]
        return list(zip(*results, strict=True))

    def _rank(self, one: Candidate) -> tuple[float, ...]:
        setting = one.setting
        price = _POINTS_FOR_ALL_GUESTS / len(self.load.sids)
        cost = one.mean_imbalance + price * one.migrations
        return cost * (1 if _is_usual(setting) else _HANDICAP), -setting.threshold, -setting.margin


def helps(candidate: Candidate, off: Candidate) -> bool:
    return candidate.migrations > 0 and candidate.excess <= (1 - WORTHWHILE) * off.excess


def _is_usual(setting: Setting) -> bool:
    return setting.hold_duration >= SAFE_HOLD and setting.method == "bruteforce"


def _over(weeks: Sequence[Candidate]) -> Candidate:
    """The mean of each figure, and the worst of those that a gate judges."""

    def mean(figure: str) -> float:
        return round(fmean(getattr(week, figure) for week in weeks), 2)

    counts = [week.migrations for week in weeks]
    # The real week is one more draw, and chance moves a count by about its square root.
    fewest, most = min(counts) - math.sqrt(min(counts)), max(counts) + math.sqrt(max(counts))
    return replace(
        weeks[-1],
        migrations=round(fmean(counts)),
        migrations_range=(math.floor(fewest), math.ceil(most)),
        migrations_per_day=mean("migrations_per_day"),
        busiest_hour=max(week.busiest_hour for week in weeks),
        bounces=max(week.bounces for week in weeks),
        restarts=math.ceil(mean("restarts")),
        out_of_balance=mean("out_of_balance"),
        out_of_balance_last_day=mean("out_of_balance_last_day"),
        excess=mean("excess"),
        mean_imbalance=mean("mean_imbalance"),
        restless=any(week.restless for week in weeks),
    )
