"""Replay recorded load under several balancer settings at once, from the present placement."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from ..._model.cluster import ROUND_SECONDS, Cluster
from ..._model.load import Amount, imbalance, load_of
from ..._model.scheduler.balancer import BalancerPick, Decision, propose, with_margin
from ..._model.scheduler.rounds import Rounds
from ..._model.scheduler.usage import NOTHING
from ..history.guest_load import DAY, HOUR, RecordedLoad, Sample
from ..history.migrations import BOUNCE_SECONDS

# Nodes this close in load are in balance, however unequal in proportion: the cluster is idle.
NEGLIGIBLE_GAP = 0.05
_MOVE_ROUNDS = 2  # the round that decides a move, and the one that ends it
_SETTLING_ROUNDS = 20
# A quick replay asks a stalled balancer again only after a while, or at this much more imbalance.
_WORSE = 1.15


@dataclass(frozen=True, slots=True)
class Setting:
    threshold: float
    margin: float
    hold_duration: int
    method: str


OFF = Setting(threshold=float("inf"), margin=0, hold_duration=1, method="bruteforce")


@dataclass(frozen=True, slots=True)
class Candidate:
    """How a setting fared."""

    setting: Setting
    migrations: int  # the balancer's decisions; a keep-together group is one
    migrations_per_day: float
    busiest_hour: int  # guests, as the rollout's gate counts them
    bounces: int
    restarts: int
    out_of_balance: float  # percent of the time
    out_of_balance_last_day: float
    excess: float  # mean imbalance above the target, in points
    mean_imbalance: float
    restless: bool  # the replay was given up, and the figures are for the part before
    exact: bool
    migrations_range: tuple[int, int] | None = None  # of a forecast
    picks: Sequence[BalancerPick] = ()

    def passes_gates(self, most_per_hour: float) -> bool:
        """Those of the rollout's observations."""
        return not (self.bounces or self.restless) and self.busiest_hour <= most_per_hour

    def as_dict(self) -> dict[str, Any]:
        figures = asdict(replace(self, picks=()))
        del figures["picks"]
        figures["migrations_range"] = self.migrations_range and list(self.migrations_range)
        return {**figures.pop("setting"), **figures}


def replay(
    cluster: Cluster, load: RecordedLoad, settings: Sequence[Setting], target: float, *, exact: bool
) -> list[Candidate]:
    """`cluster` is in dynamic mode and obeys its rules. `target` is an imbalance in percent."""
    rounds = Rounds(cluster)
    rounds.play()
    stage = _Stage(rounds, load, target)
    runs = [_Run(setting, rounds.copy(), stage, exact) for setting in settings]
    for sample in load.samples():
        moment = _Moment(stage, sample)
        for run in runs:
            run.live_through(moment)
    return [run.result() for run in runs]


class _Stage:
    """What stays the same throughout."""

    def __init__(self, rounds: Rounds, load: RecordedLoad, target: float) -> None:
        scheduler, sids = rounds.scheduler, load.sids
        self.target, self.last_day = target, load.seconds - DAY
        self.most_moves = max(200, len(sids))
        self.sids, self.online = sids, scheduler.online
        self.capacity = scheduler.usage.capacity
        self._guests = scheduler.cluster.guests
        # A node's history includes guests that have left, so its own use is taken as it is now.
        self.own_use = {}
        for node, positions in self.residents(rounds).items():
            guests = [scheduler.usage.demands.get(sids[at], NOTHING) for at in positions]
            cores, memory = scheduler.usage.measured[node]
            self.own_use[node] = (
                cores - sum(g[0] for g in guests),
                memory - sum(g[1] for g in guests),
            )

    def residents(self, rounds: Rounds) -> dict[str, list[int]]:
        """For each online node, where its guests are in a sample."""
        residents: dict[str, list[int]] = {node: [] for node in self.online}
        services = rounds.scheduler.services
        for position, sid in enumerate(self.sids):
            node = services[sid].node if sid in services else self._guests[sid].node
            if node in residents:
                residents[node].append(position)
        return residents


@dataclass(slots=True)
class _View:
    """One placement under one sample. Settings that have made the same moves share it."""

    measured: Mapping[str, Amount]
    imbalance: float  # percent
    gap: float
    proposals: dict[str, Decision] = field(default_factory=dict)  # by method


class _Moment:
    def __init__(self, stage: _Stage, sample: Sample) -> None:
        self.stage, self.sample = stage, sample
        self._views: dict[int, _View] = {}

    @cached_property
    def demands(self) -> dict[str, Amount]:
        amounts = zip(self.sample.cores, self.sample.memory, strict=True)
        return dict(zip(self.stage.sids, amounts, strict=True))

    def view(self, fingerprint: int, residents: Mapping[str, Sequence[int]]) -> _View:
        if fingerprint not in self._views:
            cores, memory = self.sample.cores.__getitem__, self.sample.memory.__getitem__
            measured = {
                node: (
                    max(sum(map(cores, residents[node]), own[0]), 0.0),
                    max(sum(map(memory, residents[node]), own[1]), 0.0),
                )
                for node, own in self.stage.own_use.items()
            }
            loads = [load_of(used, self.stage.capacity[node]) for node, used in measured.items()]
            self._views[fingerprint] = _View(
                measured, 100 * imbalance(loads), max(loads) - min(loads)
            )
        return self._views[fingerprint]


class _Run:
    """One setting. Load is constant within a sample, so its rounds are taken in stretches."""

    def __init__(self, setting: Setting, rounds: Rounds, stage: _Stage, exact: bool) -> None:
        self._setting, self._rounds, self._stage = setting, rounds, stage
        self._exact = exact
        self._residents = stage.residents(rounds)
        self._hold, self._held = max(setting.hold_duration, 1), 0
        self._now = self._sample_end = 0  # seconds
        self._stalled_since = self._retry_at = 0
        self._retry_above = 0.0
        self._picks: list[BalancerPick] = []
        self._moved_at: list[int] = []  # once for each guest
        self._left: dict[tuple[str, str], int] = {}
        self._bounces = self._restarts = self._seconds_out = self._lately_out = 0
        self._excess = self._imbalance = 0.0

    def live_through(self, moment: _Moment) -> None:
        self._sample_end += moment.sample.seconds
        while self._now < self._sample_end and len(self._picks) < self._stage.most_moves:
            view = moment.view(self._rounds.fingerprint, self._residents)
            rounds_left = -((self._now - self._sample_end) // ROUND_SECONDS)
            wait = self._hold - self._held
            if view.imbalance <= self._setting.threshold:
                self._held = 0
                self._spend(rounds_left, view)
            elif wait <= rounds_left and (pick := self._decide(moment, view)):
                self._held = 0
                self._spend(wait - 1 + _MOVE_ROUNDS, view)
                self._carry_out(pick, moment, view)
            else:
                self._held = (self._held + rounds_left) % self._hold
                self._spend(rounds_left, view)

    def result(self) -> Candidate:
        times, seconds = self._moved_at, self._now
        hourly = (bisect_left(times, time + HOUR) - at for at, time in enumerate(times))
        return Candidate(
            setting=self._setting,
            migrations=len(self._picks),
            migrations_per_day=round(len(self._picks) * DAY / seconds, 2),
            busiest_hour=max(hourly, default=0),
            bounces=self._bounces,
            restarts=self._restarts,
            out_of_balance=round(100 * self._seconds_out / seconds, 2),
            out_of_balance_last_day=round(100 * self._lately_out / min(seconds, DAY), 2),
            excess=round(self._excess / seconds, 3),
            mean_imbalance=round(self._imbalance / seconds, 2),
            restless=len(self._picks) >= self._stage.most_moves,
            exact=self._exact,
            picks=self._picks,
        )

    def _spend(self, rounds: int, view: _View) -> None:
        seconds = rounds * ROUND_SECONDS
        self._now += seconds
        self._imbalance += view.imbalance * seconds
        if view.imbalance > self._stage.target and view.gap > NEGLIGIBLE_GAP:
            self._seconds_out += seconds
            self._lately_out += max(min(seconds, self._now - self._stage.last_day), 0)
            self._excess += (view.imbalance - self._stage.target) * seconds

    def _decide(self, moment: _Moment, view: _View) -> BalancerPick | None:
        method = self._setting.method
        if method not in view.proposals:
            if self._now < self._retry_at and view.imbalance < self._retry_above:
                return None
            self._rounds.scheduler.usage.measure(view.measured, moment.demands)
            view.proposals[method] = propose(self._rounds.scheduler, method)
        decision = with_margin(view.proposals[method], self._setting.margin)
        if decision.reason is None:
            return decision.pick
        if not self._exact:
            # Wait as long again as it has been stalled, up to the next full hour.
            next_hour = (self._now // HOUR + 1) * HOUR
            self._retry_at = min(2 * self._now - self._stalled_since, next_hour)
            self._retry_above = view.imbalance * _WORSE
        return None

    def _carry_out(self, pick: BalancerPick, moment: _Moment, view: _View) -> None:
        rounds = self._rounds
        rounds.scheduler.usage.measure(view.measured, moment.demands)
        rounds.command(pick)
        for _round in range(_SETTLING_ROUNDS):
            if not rounds.settled:
                rounds.play()
        self._residents = self._stage.residents(rounds)
        self._picks.append(pick)
        self._moved_at += [self._now] * (1 + len(pick.partners))
        self._stalled_since = self._retry_at = self._now
        left = self._left.get((pick.sid, pick.target))
        self._bounces += left is not None and self._now - left <= BOUNCE_SECONDS
        self._restarts += pick.how == "relocate"
        self._left[pick.sid, pick.source] = self._now
