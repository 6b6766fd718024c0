"""Each guest's load in each hour of the coming week, for the planner."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from operator import mul
from statistics import median

from ..._model.cluster import Cluster, Guest, Node
from ..._model.errors import InputError
from ..._model.load import Amount, capacity_of, size_of, usage_of
from .guest_load import DAY, HOUR, lack_of_history, recorded_load, with_trends
from .prediction import widened

_SWING = 1.5  # the next week strays further from the past one's means than that one did
_HALF_LIFE = 3 * DAY  # of an hour's weight: a recent one says more about the coming week
_RECENT_MINUTES = 5


@dataclass(frozen=True)
class ExpectedLoad:
    weights: Sequence[float]  # of the hours; they add up to 1
    guests: Mapping[str, tuple[Sequence[float], Sequence[float]]]  # by sid: cores, bytes
    own_use: Mapping[str, Amount]  # by node: what it uses beyond its guests

    def on_node(self, guests: Iterable[Guest], node: Node, *, own: bool = False) -> list[float]:
        """The load that they put on it. A guest that has started since keeps its present load."""
        hours, (all_cores, all_memory) = len(self.weights), capacity_of(node) or (1, 1)
        steady = [self.own_use.get(node.name, (0.0, 0.0))] if own else []
        columns = []
        for guest in guests:
            if guest.sid in self.guests:
                columns.append(self.guests[guest.sid])
            else:
                steady.append(usage_of(guest) or (0.0, 0.0))
        columns += [([cores] * hours, [memory] * hours) for cores, memory in steady]
        cores, memory = (map(sum, zip(*part, strict=True)) for part in zip(*columns, strict=True))
        return [(c / all_cores + m / all_memory) / 2 for c, m in zip(cores, memory, strict=True)]


def expected_load(cluster: Cluster) -> ExpectedLoad:
    load = recorded_load(cluster, coarse=True)
    if lack := lack_of_history(load):
        raise InputError(f"A plan over the week needs history. {lack} Or plan with over=now.")
    load = with_trends(load, cluster)
    ages = [(load.seconds - end) // HOUR for end in accumulate(load.steps)]
    hours = [(age, list(at)) for age, at in groupby(range(len(ages)), ages.__getitem__)]
    spans = [slice(at[0], at[-1] + 1) for _age, at in hours]
    lengths = [sum(load.steps[span]) for span in spans]
    weights = list(map(mul, lengths, (0.5 ** (age * HOUR / _HALF_LIFE) for age, _at in hours)))

    def hourly(column: Sequence[float], size: float) -> Sequence[float]:
        used = list(map(mul, column, load.steps))
        means = [sum(used[span]) / length for span, length in zip(spans, lengths, strict=True)]
        return widened(means, _SWING, size)

    guests = {}
    for sid, cores, memory in zip(load.sids, load.cores, load.memory, strict=True):
        size, overhead = size_of(cluster.guests[sid]) or (0, 0), _overhead(cluster.guests[sid])
        guests[sid] = hourly(cores, size[0]), [used + overhead for used in hourly(memory, size[1])]
    residents = defaultdict(list)
    for sid in load.sids:
        residents[cluster.guests[sid].node].append(cluster.guests[sid])
    own_use = {name: _own_use(node, residents[name]) for name, node in cluster.nodes.items()}
    total = sum(weights)
    return ExpectedLoad([weight / total for weight in weights], guests, own_use)


def _overhead(guest: Guest) -> int:
    """History has the memory that the guest uses, and its node may give it more."""
    return (guest.memory_taken or 0) - (guest.mem or 0)


def _own_use(node: Node, guests: Sequence[Guest]) -> Amount:
    """The median of the last few minutes. Earlier ones may include guests that have left."""
    readings = [(usage_of(node) or (0.0, 0.0), [usage_of(guest) or (0.0, 0.0) for guest in guests])]
    minutes = [_last_minutes(guest, "mem") for guest in guests]
    for time, used in _last_minutes(node, "memused").items():
        if all(time in one for one in minutes):
            readings.append((used, [one[time] for one in minutes]))
    cores, memory = (
        median(used[part] - sum(one[part] for one in theirs) for used, theirs in readings)
        for part in (0, 1)
    )
    return cores, memory - sum(map(_overhead, guests))


def _last_minutes(measured: Node | Guest, memory_key: str) -> dict[int, Amount]:
    series = (measured.history or {}).get("day")
    if series is None:
        return {}
    samples = list(enumerate(zip(series.column("cpu"), series.column(memory_key), strict=False)))
    return {
        series.start + at * series.step: (share * (measured.maxcpu or 0), memory)
        for at, (share, memory) in samples[-_RECENT_MINUTES:]
        if share is not None and memory is not None
    }
