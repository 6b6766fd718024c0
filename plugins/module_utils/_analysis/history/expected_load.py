"""Each guest's load in each hour of the coming week, for the planner."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, groupby
from operator import add, mul
from statistics import fmean, median

from ..._model.cluster import Cluster, Guest, Node
from ..._model.errors import InputError
from ..._model.load import Amount, capacity_of, usage_of
from .guest_load import DAY, HOUR, lack_of_history, recorded_load, with_trends

_SWING = 1.5  # the next week strays further from the past one's means than that one did
_HALF_LIFE = 3 * DAY  # of an hour's weight: a recent one says more about the coming week
_RECENT_MINUTES = 5
_MEMORY_NOISE = 0.005  # of a node's memory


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

    def at_usual_cpu(self, cluster: Cluster) -> Cluster:
        """With the week's mean CPU load, and memory as it is."""
        guests = dict(cluster.guests)
        busy = {name: self.own_use.get(name, (0.0, 0.0))[0] for name in cluster.nodes}
        for sid, guest in cluster.guests.items():
            if guest.running and (used := usage_of(guest)) and guest.maxcpu:
                cores = self._usual_cores.get(sid, used[0])
                guests[sid] = replace(guest, cpu=cores / guest.maxcpu)
                busy[guest.node] += cores
        nodes = {
            name: replace(node, cpu=max(busy[name], 0) / node.maxcpu)
            for name, node in cluster.nodes.items()
            if node.online and node.maxcpu
        }
        return replace(cluster, nodes={**cluster.nodes, **nodes}, guests=guests)

    @cached_property
    def _usual_cores(self) -> Mapping[str, float]:
        return {sid: max(fmean(cores), 0) for sid, (cores, _memory) in self.guests.items()}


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

    def hourly(column: Sequence[float]) -> Sequence[float]:
        used = list(map(mul, column, load.steps))
        return [sum(used[span]) / length for span, length in zip(spans, lengths, strict=True)]

    all_cores, all_memory = list(map(hourly, load.cores)), list(map(hourly, load.memory))
    swing, guests = _bearable_swing(cluster, all_cores, all_memory), {}
    for sid, cores, memory in zip(load.sids, all_cores, all_memory, strict=True):
        overhead = _overhead(cluster.guests[sid])
        guests[sid] = _widened(cores, swing), [used + overhead for used in _widened(memory, swing)]
    residents = defaultdict(list)
    for sid in load.sids:
        residents[cluster.guests[sid].node].append(cluster.guests[sid])
    own_use = _own_use(cluster, residents)
    total = sum(weights)
    return ExpectedLoad([weight / total for weight in weights], guests, own_use)


def _widened(column: Sequence[float], swing: float) -> list[float]:
    """It may pass below zero. Cutting that off would raise the mean of every bursty guest."""
    mean = fmean(column)
    return [mean + swing * (sample - mean) for sample in column]


def _bearable_swing(cluster: Cluster, *parts: Sequence[Sequence[float]]) -> float:
    """Imbalance is relative to the total load, so the quietest hour must keep half of its own."""
    sizes = [size for node in cluster.nodes.values() if (size := capacity_of(node))] or [(1, 1)]
    shares = [
        [sum(hour) / sum(capacity) for hour in zip(*part, strict=True)]
        for part, capacity in zip(parts, zip(*sizes, strict=True), strict=True)
    ]
    totals = list(map(add, *shares))
    mean, least = fmean(totals), min(totals)
    return min(_SWING, (mean - least / 2) / (mean - least)) if mean > least else _SWING


def _overhead(guest: Guest) -> int:
    """History has the memory that the guest uses, and its node may give it more."""
    return (guest.memory_taken or 0) - (guest.mem or 0)


def _own_use(cluster: Cluster, residents: Mapping[str, Sequence[Guest]]) -> dict[str, Amount]:
    """By node, the median of now and the last few minutes, without those before a migration."""
    now, minutes = {}, {}
    for name, node in cluster.nodes.items():
        guests = residents[name]
        now[name] = _beyond(usage_of(node) or (0, 0), [usage_of(one) or (0, 0) for one in guests])
        theirs = [_last_minutes(guest, "mem") for guest in guests]
        minutes[name] = {
            time: _beyond(used, [one[time] for one in theirs])
            for time, used in _last_minutes(node, "memused").items()
            if all(time in one for one in theirs)
        }
    # Before a migration, one node seems to use more memory than now and another less.
    more, less = set(), set()
    for name, readings in minutes.items():
        noise = _MEMORY_NOISE * (cluster.nodes[name].maxmem or 0)
        more |= {time for time, own in readings.items() if own[1] > now[name][1] + noise}
        less |= {time for time, own in readings.items() if own[1] < now[name][1] - noise}
    own_use = {}
    for name, readings in minutes.items():
        valid = [now[name], *(own for time, own in readings.items() if time not in more & less)]
        cores, memory = map(median, zip(*valid, strict=True))
        own_use[name] = cores, memory - sum(map(_overhead, residents[name]))
    return own_use


def _beyond(node: Amount, guests: Sequence[Amount]) -> Amount:
    return node[0] - sum(one[0] for one in guests), node[1] - sum(one[1] for one in guests)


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
