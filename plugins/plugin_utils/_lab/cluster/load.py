"""Load as a function of time. Nothing is sampled, so rounds are cheap and history is free."""

from __future__ import annotations

import hashlib
import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from ....module_utils._model.history import Series
from ....module_utils._model.load import Amount

HOUR = 3600
DAY = 24 * HOUR
_MINUTES_AVERAGED = 30  # at most, for one point of history

Shape = Callable[[int], float]  # how much of an amount is in use at a time
Demand = Mapping[Shape, Amount]


def constant(_time: int) -> float:
    return 1.0


def daily(top: float) -> Shape:
    """A wave that tops out this many seconds after midnight UTC."""
    return lambda time: (1 + math.cos(2 * math.pi * (time - top) / DAY)) / 2


def nightly(start: float, length: float) -> Shape:
    return lambda time: float((time - start) % DAY < length)


def drifting(start: float, length: float) -> Shape:
    return lambda time: min(max((time - start) / length, 0.0), 1.0)


def recorded(series: Series, key: str) -> Shape | None:
    """The samples under `key`, over and over. A gap reads as their mean."""
    samples = series.column(key)
    known = [sample for sample in samples if sample is not None]
    if not known:
        return None
    mean = sum(known) / len(known)
    filled = [mean if sample is None else sample for sample in samples]
    return lambda time: filled[(time - series.start) // series.step % len(filled)]


@dataclass(frozen=True, eq=False)
class Noisy:
    """A shape: the share of its cores that a guest uses, with noise and spikes on its demand."""

    calm: Demand
    cores: float
    seed: str
    noise: float  # each minute is up to this share above or below
    spikes: float  # in a day, on average; a spike takes all its cores
    spike_seconds: int

    def __call__(self, time: int) -> float:
        slot = time // self.spike_seconds
        if self.spikes and self._chance("spike", slot) < self.spikes * self.spike_seconds / DAY:
            return 1.0
        factor = 1 + self.noise * (2 * self._chance("noise", time) - 1)
        return min(amount_at(self.calm, time)[0] * factor / self.cores, 1.0)

    def demand(self) -> Demand:
        memory = {shape: (0.0, amount[1]) for shape, amount in self.calm.items() if amount[1]}
        return {**memory, self: (self.cores, 0.0)}

    def _chance(self, kind: str, number: int) -> float:
        """From 0 to 1, and the same whenever it is asked."""
        digest = hashlib.blake2s(f"{self.seed} {kind} {number}".encode(), digest_size=4).digest()
        return int.from_bytes(digest, "big") / 2**32


def combined(demands: Iterable[Demand]) -> Demand:
    total: dict[Shape, Amount] = {}
    for demand in demands:
        for shape, (cores, memory) in demand.items():
            so_far = total.get(shape, (0.0, 0.0))
            total[shape] = so_far[0] + cores, so_far[1] + memory
    return total


def amount_at(demand: Demand, time: int) -> Amount:
    cores = memory = 0.0
    minute = time - time % 60
    for shape, amount in demand.items():
        level = shape(minute)
        cores += amount[0] * level
        memory += amount[1] * level
    return max(cores, 0.0), max(memory, 0.0)


class Timeline:
    """What a node or a guest has demanded since when. None stands for switched off."""

    def __init__(self) -> None:
        self._times: list[int] = []
        self._demands: list[Demand | None] = []

    def change(self, time: int, demand: Demand | None) -> None:
        if self._times and self._times[-1] == time:
            self._demands[-1] = demand
        else:
            self._times.append(time)
            self._demands.append(demand)

    def at(self, time: int) -> Amount | None:
        demand = self._demand_at(time)
        return None if demand is None else amount_at(demand, time)

    def mean(self, start: int, seconds: int) -> Amount | None:
        """Without noise, the middle of the period stands for all of it."""
        demand = self._demand_at(start + seconds // 2)
        if not any(isinstance(shape, Noisy) for shape in demand or ()):
            return self.at(start + seconds // 2)
        times = range(start, start + seconds, max(seconds // _MINUTES_AVERAGED, 60))
        amounts = [amount for time in times if (amount := self.at(time))] or [(0.0, 0.0)]
        cores, memory = map(sum, zip(*amounts, strict=True))
        return cores / len(amounts), memory / len(amounts)

    def _demand_at(self, time: int) -> Demand | None:
        """Before its first entry, things were as that entry has them."""
        return self._demands[max(bisect_right(self._times, time) - 1, 0)]
