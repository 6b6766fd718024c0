"""The cluster with today's placement, under the load of its fullest recorded moments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby

from ..._model.cluster import Cluster
from .guest_load import DAY, RecordedLoad

_WORK = 50_000  # moments times nodes times guests: each moment replays the loss of every node
_MOST_RISE = 0.05  # on recorded production load, no week's peak rose more above the last one's


def memory_peaks(cluster: Cluster, load: RecordedLoad) -> Iterator[tuple[int, Cluster]]:
    """With their times: the peak of all guests together, of each node, and of each day.

    Proxmox chooses where to recover by CPU load too, so the highest peak is not always the worst.
    """
    columns = defaultdict(list)
    for sid, column in zip(load.sids, load.memory, strict=True):
        columns[cluster.guests[sid].node].append(column)
    used = {node: _total(theirs) for node, theirs in columns.items()}
    fullest = sorted(used, key=lambda node: -max(used[node]) / (cluster.nodes[node].maxmem or 1))
    total, week = _total(list(used.values())), range(len(load.steps))
    starts = list(accumulate(load.steps, initial=0))
    days = [list(day) for _number, day in groupby(week, key=lambda at: starts[at] // DAY)]
    spans = [(total, week), *((used[node], week) for node in fullest), *((total, d) for d in days)]
    # Of equal peaks, the latest is the one that people remember.
    positions = dict.fromkeys(max(reversed(span), key=one.__getitem__) for one, span in spans)
    for position in list(positions)[: 1 + _WORK // (len(cluster.nodes) * len(load.sids))]:
        yield load.end - load.seconds + starts[position], _at(cluster, load, position)


def likely_rise(load: RecordedLoad) -> float:
    """How much higher the next peak may be, as a share. Never above all guests' peaks at once."""
    together = max(_total(load.memory))
    return min(sum(map(max, load.memory)) / together - 1, _MOST_RISE) if together else 0.0


def _total(columns: Sequence[Sequence[float]]) -> list[float]:
    return list(map(sum, zip(*columns, strict=True)))


def _at(cluster: Cluster, load: RecordedLoad, position: int) -> Cluster:
    """What a node uses beyond its guests stays as it is now."""
    nodes, guests = dict(cluster.nodes), dict(cluster.guests)
    for sid, cores, memory in zip(load.sids, load.cores, load.memory, strict=True):
        guest = guests[sid]
        node = nodes[guest.node]
        if guest.mem is None or guest.cpu is None or node.mem is None or node.cpu is None:
            continue
        share = cores[position] / guest.maxcpu if guest.maxcpu else guest.cpu
        then = guests[sid] = replace(guest, cpu=share, mem=round(memory[position]))
        nodes[node.name] = replace(
            node,
            cpu=max(node.cpu + (share - guest.cpu) * (guest.maxcpu or 0) / (node.maxcpu or 1), 0),
            mem=max(node.mem + (then.memory_taken or 0) - (guest.memory_taken or 0), 0),
        )
    return replace(cluster, nodes=nodes, guests=guests)
