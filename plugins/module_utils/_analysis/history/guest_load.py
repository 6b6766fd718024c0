"""The guests' recorded load on one timeline: the week's averages, then the last day's."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from operator import mul
from statistics import fmean, median_low

from ..._model.cluster import Cluster, Guest
from ..._model.history import LARGEST, Series
from ..._model.load import size_of, usage_of
from ..._model.phrases import count, duration

DAY, HOUR = 86_400, 3_600
FRAMES = ("week", "day")
SHORTEST_HISTORY = 6 * HOUR
_TREND_DAYS = 5  # with fewer, a working week or mere chance would pass for a trend


@dataclass(frozen=True, slots=True)
class Sample:
    seconds: int  # for how long this load lasts
    cores: Sequence[float]  # in the order of `RecordedLoad.sids`
    memory: Sequence[float]


@dataclass(frozen=True)
class RecordedLoad:
    sids: Sequence[str]  # the guests that are running
    unrecorded: Sequence[str]  # those of them that keep their present load, for lack of history
    steps: Sequence[int]  # each sample's length in seconds
    cores: Sequence[Sequence[float]]  # a column for each guest
    memory: Sequence[Sequence[float]]
    end: int  # the time at which the last sample ends
    drifting: Sequence[str] = ()  # those whose trend is carried on

    @property
    def seconds(self) -> int:
        return sum(self.steps)

    def samples(self) -> Iterator[Sample]:
        cores, memory = zip(*self.cores, strict=True), zip(*self.memory, strict=True)
        return map(Sample, self.steps, cores, memory)


@dataclass(frozen=True, slots=True)
class _Track:
    """One guest's series without its gaps."""

    start: int
    step: int
    cores: Sequence[float]
    memory: Sequence[float]

    @property
    def end(self) -> int:
        return self.start + self.step * len(self.cores)

    def at(self, times: range) -> tuple[list[float], list[float]]:
        """Its first sample may be of a boot, so it does not stand for the times before it."""
        start, step, last = self.start, self.step, len(self.cores) - 1
        positions = [min((time - start) // step, last) for time in times if time >= start]
        before = len(times) - len(positions)
        return (
            [fmean(self.cores)] * before + [self.cores[at] for at in positions],
            [self.memory[-1]] * before + [self.memory[at] for at in positions],
        )


def recorded_load(cluster: Cluster, *, coarse: bool = False) -> RecordedLoad:
    """`coarse` leaves out the last day's minutes, if there are averages for the week."""
    running = [
        guest
        for _sid, guest in sorted(cluster.guests.items())
        if guest.running and not cluster.nodes[guest.node].offline
    ]
    weekly = coarse and all("week" in guest.history for guest in running if guest.history)
    tracks = [_tracks(guest, ("week",) if weekly else FRAMES) for guest in running]
    timeline = _timeline(tracks)
    all_cores, all_memory = [], []
    for guest, own in zip(running, tracks, strict=True):
        cores, memory = array("d"), array("d")
        used = usage_of(guest) or (0.0, 0.0)
        fallback = next(iter(own.values()), _Track(0, 1, [used[0]], [used[1]]))
        for frame, times in timeline.items():
            more = own.get(frame, fallback).at(times)
            cores.extend(more[0])
            memory.extend(more[1])
        all_cores.append(cores)
        all_memory.append(memory)
    # The week's last average is cut short where the day begins.
    steps = [min(times.step, times.stop - time) for times in timeline.values() for time in times]
    unrecorded = [guest.sid for guest, own in zip(running, tracks, strict=True) if not own]
    sids, end = [guest.sid for guest in running], max([0, *(t.stop for t in timeline.values())])
    return RecordedLoad(sids, unrecorded, steps, all_cores, all_memory, end)


def lack_of_history(load: RecordedLoad) -> str:
    """Why this is too little to tell the coming week by; empty if it is enough."""
    if load.unrecorded and 2 * len(load.unrecorded) >= len(load.sids):
        return (
            f"The snapshot has no history for {len(load.unrecorded)} of"
            f" {count(len(load.sids), 'running guest')}. Take it with `gather: history`."
        )
    if load.seconds < SHORTEST_HISTORY:
        return (
            f"The history covers only {duration(load.seconds)}. It must cover"
            f" {duration(SHORTEST_HISTORY)}, and a week is better."
        )
    return ""


def with_trends(load: RecordedLoad, cluster: Cluster) -> RecordedLoad:
    """The coming week: a load that rose or fell on every day goes on from where it is now."""
    starts = list(accumulate(load.steps, initial=0))
    days = list(
        pairwise(
            bisect_left(starts, time) for time in range(load.seconds % DAY, load.seconds + 1, DAY)
        )
    )
    if len(days) < _TREND_DAYS or max(load.steps) > DAY:
        return load

    def carried_on(column: Sequence[float], size: float) -> Sequence[float]:
        means = [
            sum(map(mul, column[first:last], load.steps[first:last]))
            / (starts[last] - starts[first])
            for first, last in days
        ]
        changes = [later - earlier for earlier, later in pairwise(means)]
        noise = max(means) / 1000
        if min(changes) <= noise and max(changes) >= -noise:
            return column
        shift, most = median_low(changes) * load.seconds / DAY, max(size, *column)
        return array("d", [min(max(sample + shift, 0.0), most) for sample in column])

    all_cores, all_memory, drifting = [], [], []
    for sid, cores, memory in zip(load.sids, load.cores, load.memory, strict=True):
        size = size_of(cluster.guests[sid]) or (0.0, 0.0)
        all_cores.append(carried_on(cores, size[0]))
        all_memory.append(carried_on(memory, size[1]))
        if all_cores[-1] is not cores or all_memory[-1] is not memory:
            drifting.append(sid)
    return replace(load, cores=all_cores, memory=all_memory, drifting=drifting)


def _timeline(tracks: Sequence[Mapping[str, _Track]]) -> dict[str, range]:
    """For each frame, the times that most guests have samples for and no finer frame covers."""
    timeline = {}
    for frame in FRAMES:
        if found := [own[frame] for own in tracks if frame in own]:
            timeline[frame] = range(
                median_low(track.start for track in found),
                median_low(track.end for track in found),
                median_low(track.step for track in found),
            )
    if len(timeline) == len(FRAMES):
        week, day = timeline["week"], timeline["day"]
        timeline["week"] = range(week.start, min(week.stop, day.start), week.step)
    return timeline


def _tracks(guest: Guest, frames: Sequence[str]) -> dict[str, _Track]:
    history = guest.history or {}
    tracks = {frame: _track(guest, history[frame]) for frame in frames if frame in history}
    return {frame: track for frame, track in tracks.items() if track}


def _track(guest: Guest, series: Series) -> _Track | None:
    cpu, memory = series.column("cpu"), series.column("mem")
    sizes = series.column("maxcpu")
    sizes += [None] * (len(cpu) - len(sizes))
    # A guest that has been made smaller cannot take as much again.
    most_cores, most_memory = guest.maxcpu or 0, max(guest.maxmem or LARGEST, guest.mem or 0)
    samples = [
        (min(share * (size or most_cores), max(share, 1) * most_cores), min(used, most_memory))
        if share is not None and used is not None and 0 <= share + used < LARGEST
        else None
        for share, used, size in zip(cpu, memory, sizes, strict=False)
    ]
    known = [position for position, sample in enumerate(samples) if sample]
    if not known or series.step <= 0:
        return None
    cores, used = array("d"), array("d")
    for sample in samples[known[0] : known[-1] + 1]:
        cores.append(sample[0] if sample else cores[-1])
        used.append(sample[1] if sample else used[-1])
    return _Track(series.start + known[0] * series.step, series.step, cores, used)
