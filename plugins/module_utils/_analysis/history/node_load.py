"""What the nodes' recorded load says about a period."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from ..._model.cluster import Node
from ..._model.history import Series
from ..._model.load import imbalance

EDGE_SAMPLES = 5  # "before" and "after" are each the mean of this many

Samples = Mapping[int, float]  # by time
Point = tuple[int, float]


@dataclass(frozen=True)
class NodeFigures:
    """Percentages, and traffic in bytes a second, in and out together. None is unknown."""

    node: str
    online: bool  # Proxmox balances only those
    cpu_before: float | None
    cpu_after: float | None
    memory_before: float | None
    memory_after: float | None
    network_before: float | None
    network_during: float | None
    network_peak: float | None
    iowait_before: float | None
    iowait_during: float | None
    iowait_peak: float | None


def node_figures(
    node: Node, series: Series | None, since: int, until: int, settled: int, *, ends_now: bool
) -> NodeFigures:
    """`settled` is when the last migration ended: earlier samples do not show its result."""
    series = series or Series(since, 60, {})
    step = series.step
    # A sample next to an edge averages both sides of it, and is left out.
    before = (since - EDGE_SAMPLES * step - step + 1, since - step)
    after = (max(until - EDGE_SAMPLES * step + 1, settled + step), until)
    cpu, memory, iowait = _percent(series, "cpu"), _memory(series), _percent(series, "iowait")
    sent = _samples(series, "netout")
    network = {t: got + sent[t] for t, got in _samples(series, "netin").items() if t in sent}

    cpu_after, memory_after = _mean(cpu, *after), _mean(memory, *after)
    if ends_now and not node.offline:
        if cpu_after is None and node.cpu is not None:
            cpu_after = round(100 * node.cpu, 2)
        if memory_after is None and node.mem is not None and node.maxmem:
            memory_after = round(100 * node.mem / node.maxmem, 2)
    return NodeFigures(
        node=node.name,
        online=node.online,
        cpu_before=_mean(cpu, *before),
        cpu_after=cpu_after,
        memory_before=_mean(memory, *before),
        memory_after=memory_after,
        network_before=_mean(network, *before),
        network_during=_mean(network, since, until),
        network_peak=max(_between(network, since, until), default=None),
        iowait_before=_mean(iowait, *before),
        iowait_during=_mean(iowait, since, until),
        iowait_peak=max(_between(iowait, since, until), default=None),
    )


def imbalance_of(usage: Iterable[tuple[float | None, float | None]]) -> float | None:
    """Dynamic mode's imbalance in percent, from each node's CPU and memory use."""
    loads = []
    for cpu, memory in usage:
        if cpu is None or memory is None:
            return None
        loads.append((cpu + memory) / 2)
    return round(100 * imbalance(loads), 2) if loads else None


def imbalance_over_time(nodes: Iterable[Series]) -> list[Point]:
    """A node without a sample was down, and Proxmox left it out too."""
    loads: dict[int, list[float]] = defaultdict(list)
    for series in nodes:
        memory = _memory(series)
        for time, cpu in _percent(series, "cpu").items():
            if time in memory:
                loads[time].append((cpu + memory[time]) / 2)
    return [(t, round(100 * imbalance(at), 2)) for t, at in sorted(loads.items()) if len(at) > 1]


def thinned(points: Sequence[Point], most: int) -> list[Point]:
    """Few enough points to draw. Each is the highest of its stretch, so that no peak is lost."""
    stretch = max(1, -(-len(points) // most))
    return [
        (points[start][0], max(value for _time, value in points[start : start + stretch]))
        for start in range(0, len(points), stretch)
    ]


def _samples(series: Series, key: str) -> Samples:
    column = enumerate(series.column(key))
    return {series.start + i * series.step: value for i, value in column if value is not None}


def _percent(series: Series, key: str) -> Samples:
    return {time: 100 * value for time, value in _samples(series, key).items()}


def _memory(series: Series) -> Samples:
    total = _samples(series, "memtotal")
    return {t: used / total[t] for t, used in _percent(series, "memused").items() if total.get(t)}


def _between(samples: Samples, first: int, last: int) -> list[float]:
    return [round(value, 2) for time, value in samples.items() if first <= time <= last]


def _mean(samples: Samples, first: int, last: int) -> float | None:
    values = _between(samples, first, last)
    return round(fmean(values), 2) if values else None
