"""The rollout's pilot: who is in it by default, and what the balancer is expected to do with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..._model.cluster import ROUND_SECONDS, Cluster
from ..._model.config import MARGIN
from ..._model.phrases import duration, listing
from ..._model.scheduler.balancer import BalancerPick
from ..._model.scheduler.forecast import forecast
from ..._policy.document import Spread
from ..._policy.selectors import select
from ..audit.checks.pairs import LARGEST_SET, redundant_by_name
from ..history.guest_load import DAY, HOUR, RecordedLoad, recorded_load
from ..history.prediction import each_day, in_detail
from ..tuning.replay import Setting, replay
from .pins import unpinned, with_pins

LARGEST_SHARE = 5  # one guest in so many
_POOLS = (LARGEST_SHARE, 2)  # the smallest fifth; if the balancer leaves those, the smaller half
_IDLE_SHARE = 10  # when no move is expected, more guests would prove no more
_LOWER_MARGINS = (20, 10, 5, 3, 2, 1)
_MOST_MOVES = 50


@dataclass(frozen=True)
class Pilot:
    guests: frozenset[str]
    guessed: bool  # the policy does not name it
    margin: float | None = None  # in place of the tuned one
    notes: Sequence[str] = ()
    observation: int | None = None  # the seconds for which it was chosen

    def as_dict(self) -> dict[str, Any]:
        return {**vars(self), "guests": sorted(self.guests), "notes": list(self.notes)}

    @classmethod
    def from_dict(cls, kept: Mapping[str, Any]) -> Pilot:
        margin = None if kept["margin"] is None else float(kept["margin"])
        guests, notes = frozenset(kept["guests"]), tuple(kept["notes"])
        return cls(guests, kept["guessed"], margin, notes, kept.get("observation"))


def never_guessed(cluster: Cluster, spreads: Sequence[Spread]) -> set[str]:
    """Those that depend on another or back one up. A rule says so even while it is disabled."""
    sets = [rule.resources for rule in cluster.rules.values() if rule.type == "resource-affinity"]
    spread = (set(select(cluster, one.selection)) for one in spreads)
    return redundant_by_name(cluster).union(
        *sets, *(sids for sids in spread if len(sids) <= LARGEST_SET)
    )


@dataclass(frozen=True)
class _Trial:
    """What the balancer does under one margin: at the present load, then on each recorded day."""

    margin: float
    days: Sequence[Sequence[BalancerPick]]
    passes_gates: bool

    @property
    def days_with_a_move(self) -> int:
        return sum(map(bool, self.days))

    @property
    def typical(self) -> Sequence[BalancerPick]:
        return sorted(self.days, key=len)[len(self.days) // 2]


@dataclass(frozen=True)
class PilotPlanner:
    full_scope: Cluster  # the balancer on with the pilot's settings, and all who may move unpinned
    observation: int  # seconds
    most_per_hour: float
    may_lower_margin: bool
    spreads: Sequence[Spread] = ()

    def plan(self, named: Collection[str] | None) -> Pilot:
        """`named` is the policy's pilot, if it has one."""
        guests, trial = self._guess() if named is None else (named, self._best_trial(named))
        lowered = trial.margin < self.full_scope.crs.margin
        notes = [self._expected(trial.typical)]
        if lowered:
            notes.append(
                f"The pilot runs with a margin of {trial.margin:g} %, as its guests gain too"
                f" little for the tuned {self.full_scope.crs.margin:g} %. Step 7 raises it."
            )
        if named is None:
            notes.insert(0, self._only_a_guess(guests))
        margin = trial.margin if lowered else None
        return Pilot(frozenset(guests), named is None, margin, notes, self.observation)

    def _guess(self) -> tuple[Collection[str], _Trial]:
        cluster = self._cluster
        running = [sid for sid in unpinned(cluster) if cluster.guests[sid].running]
        alone = list(set(running) - never_guessed(cluster, self.spreads))
        alone.sort(key=lambda sid: (self._size(sid), cluster.guests[sid].vmid))
        idle = alone[: max(len(running) // _IDLE_SHARE, 1)]
        best = idle, _Trial(cluster.crs.margin, [[]], passes_gates=True)
        for share in _POOLS if alone else ():
            largest = self._size(alone[max(len(alone) // share - 1, 0)])
            pool = self._best_trial([sid for sid in alone if self._size(sid) <= largest])
            # Each day's first move comes first: the later ones depend on it.
            firsts = [picks[0].sid for picks in pool.days if picks]
            moved = Counter(pick.sid for picks in pool.days for pick in picks)
            ranked = Counter(firsts).most_common() + moved.most_common()
            guests = list(dict(ranked))[: max(len(running) // LARGEST_SHARE, 1)]
            trial = self._best_trial(guests) if guests else best[1]
            if trial.days_with_a_move > best[1].days_with_a_move:
                best = guests, trial
            if all(best[1].days):
                break
        return best

    def _best_trial(self, free: Collection[str]) -> _Trial:
        """Under the highest margin that moves a guest on as many days as any."""
        if self._hold >= self.observation:
            return _Trial(self._cluster.crs.margin, [[]], passes_gates=True)
        trials = self._trials(with_pins(self._cluster, unpinned(self._cluster) - {*free}))
        best = next(trials)
        while not all(best.days) and (lower := next(trials, None)):
            if lower.passes_gates and lower.days_with_a_move > best.days_with_a_move:
                best = lower
        return best

    def _trials(self, cluster: Cluster) -> Iterator[_Trial]:
        crs = cluster.crs
        lower = [one for one in _LOWER_MARGINS if one < crs.margin and self.may_lower_margin]
        for margin in [crs.margin, *lower]:
            now = forecast(
                replace(cluster, crs=crs.updated({MARGIN: margin})), max_moves=_MOST_MOVES
            )
            picks = picks_within(now.migrations, self._seconds)
            first_hour = sum(1 + len(pick.partners) for pick in picks_within(picks, HOUR))
            setting = Setting(crs.threshold, margin, crs.hold_duration, crs.method)
            days = [replay(cluster, day, [setting], 0, exact=False)[0] for day in self._days]
            calm = now.reason != "oscillates" and first_hour <= self.most_per_hour
            calm &= all(day.passes_gates(self.most_per_hour) for day in days)
            yield _Trial(margin, [picks, *(day.picks for day in days)], calm)

    @cached_property
    def _cluster(self) -> Cluster:
        return forecast(self.full_scope, balancer=False).after

    @cached_property
    def _days(self) -> Sequence[RecordedLoad]:
        """None in static mode, which does not follow load."""
        load = recorded_load(self._cluster)
        if self._cluster.crs.mode != "dynamic" or not load.steps:
            return []
        return each_day(in_detail(load), self._seconds)

    @property
    def _seconds(self) -> int:
        return min(max(self.observation, ROUND_SECONDS), DAY)

    @property
    def _hold(self) -> int:
        """In seconds. A real round takes a little longer, so the first move comes after that."""
        return self.full_scope.crs.hold_duration * ROUND_SECONDS

    def _size(self, sid: str) -> int:
        return self._cluster.guests[sid].maxmem or 0

    def _expected(self, picks: Sequence[BalancerPick]) -> str:
        period = f"In the pilot's {'first ' * (self.observation > DAY)}{duration(self._seconds)}"
        if picks:
            label = self._cluster.label
            moves = (f"{label(one.sid)} from {one.source} to {one.target}" for one in picks)
            return f"{period}, expect moves like these: {listing(moves, 5)}."
        hold = duration(self._hold)
        remedy = (
            f"The balancer waits {hold} before each move: raise rollout.pilot_observe."
            if self._hold >= self.observation
            else "If the cluster is out of balance, name larger guests in rollout.pilot."
        )
        return f"{period}, no move is expected, so it may prove nothing. {remedy}"

    def _only_a_guess(self, guests: Collection[str]) -> str:
        vmids = sorted(self._cluster.guests[sid].vmid for sid in guests)
        if not vmids:
            return (
                "The pilot is empty: every guest that may move is kept apart from another, is kept"
                " together with one, or looks like one of a pair. Name some in the policy:"
                " rollout: {pilot: [ID, ID]}"
            )
        return (
            f"The pilot is a guess: {self._cluster.labels(guests, len(vmids))}. A small guest may"
            " still be an important one. To choose for yourself, edit this line and merge it into"
            f" the policy: rollout: {{pilot: {vmids}}}"
        )


def picks_within(picks: Sequence[BalancerPick], seconds: int) -> list[BalancerPick]:
    return [pick for pick in picks if (pick.round or 0) * ROUND_SECONDS <= seconds]
