"""Load as a function of time. Nothing is sampled, so rounds are cheap and history is free."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping

from ....module_utils._model.history import Series
from ....module_utils._model.load import Amount

HOUR = 3600
DAY = 24 * HOUR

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
        """Before its first entry, things were as that entry has them."""
        demand = self._demands[max(bisect_right(self._times, time) - 1, 0)]
        return None if demand is None else amount_at(demand, time)
