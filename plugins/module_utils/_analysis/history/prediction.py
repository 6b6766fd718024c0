"""The coming week, as the recorded one suggests it."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, cycle
from math import inf
from statistics import fmean

from ..._model.cluster import Cluster
from ..._model.load import size_of
from .guest_load import DAY, RecordedLoad

STEP = 300  # seconds in a sample of a likely week


@dataclass(frozen=True, slots=True)
class Variation:
    """One way in which the coming week may differ from the recorded one."""

    first_day: int = 0  # it begins with this recorded day, and the earlier ones come last
    swing: float = 1  # each guest strays this many times as far from its own mean


def in_detail(load: RecordedLoad) -> RecordedLoad:
    """The load in steps of `STEP`, with the last day's short swings added to the earlier days.

    Those days come as averages, which hide the swings that the balancer reacts to.
    """
    starts = list(accumulate(load.steps, initial=0))
    coarse = load.steps[0]
    # One minute stands for its five, as an average would flatten a spike. They take turns, or a
    # job that runs every five minutes would show always or never.
    times = (
        min(start + number * 60 % STEP, load.seconds - 1)
        for number, start in enumerate(range(0, load.seconds, STEP))
    )
    positions = [bisect_right(starts, time) - 1 for time in times]
    fine = sum(load.steps[at] <= load.steps[-1] for at in positions)
    averaged, block = len(positions) - fine, max(coarse // STEP, 1)

    def detailed(column: Sequence[float]) -> Sequence[float]:
        values = [column[at] for at in positions]
        swings = _about_block_means(values[averaged:], block)
        same_time_of_day = -averaged % fine
        added = cycle(swings[same_time_of_day:] + swings[:same_time_of_day])
        values[:averaged] = [
            value + swing if value > -swing else 0.0
            for value, swing in zip(values[:averaged], added, strict=False)
        ]
        return array("d", values)

    return replace(
        load,
        steps=[STEP] * len(positions),
        cores=list(map(detailed, load.cores)),
        memory=list(map(detailed, load.memory)),
    )


def varied(load: RecordedLoad, cluster: Cluster, variation: Variation) -> RecordedLoad:
    """`load` is in detail. A guest with a trend keeps its course."""
    turn = variation.first_day * DAY // STEP % len(load.steps)

    def changed(column: Sequence[float], size: float) -> Sequence[float]:
        return _widened([*column[turn:], *column[:turn]], variation.swing, size)

    all_cores, all_memory, drifting = [], [], set(load.drifting)
    for sid, cores, memory in zip(load.sids, load.cores, load.memory, strict=True):
        size = size_of(cluster.guests[sid]) or (0.0, 0.0)
        all_cores.append(cores if sid in drifting else changed(cores, size[0]))
        all_memory.append(memory if sid in drifting else changed(memory, size[1]))
    return replace(load, cores=all_cores, memory=all_memory)


def _widened(column: Sequence[float], swing: float, size: float) -> Sequence[float]:
    """`swing` times as far from its mean, within the guest's `size`. A size of 0 is no limit."""
    mean = fmean(column)
    shift, most = mean * (1 - swing), max(size, mean) if size else inf
    return array(
        "d",
        [
            0.0 if (value := swing * sample + shift) < 0 else most if value > most else value
            for sample in column
        ],
    )


def each_day(load: RecordedLoad, seconds: int) -> list[RecordedLoad]:
    """`load` is in detail. From each day, the `seconds` that follow the present time of day."""
    steps = [min(STEP, seconds - start) for start in range(0, seconds, STEP)][: len(load.steps)]
    starts = range(len(load.steps) - DAY // STEP, -1, -DAY // STEP) or [
        len(load.steps) - len(steps)
    ]
    return [
        replace(
            load,
            steps=steps,
            cores=[column[start : start + len(steps)] for column in load.cores],
            memory=[column[start : start + len(steps)] for column in load.memory],
        )
        for start in starts
    ]


def _about_block_means(values: Sequence[float], length: int) -> list[float]:
    swings: list[float] = []
    for first in range(0, len(values), length):
        block = values[first : first + length]
        mean = sum(block) / len(block)
        swings += [value - mean for value in block]
    return swings
