"""The cluster with today's placement, under the load of its fullest recorded moments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._model.cluster import Cluster
from .guest_load import RecordedLoad

_WORK = 50_000  # moments times nodes times guests: each moment replays the loss of every node


def memory_peaks(cluster: Cluster, load: RecordedLoad) -> Iterator[tuple[int, Cluster]]:
    """With their times: the peak of all guests together, then that of each node, fullest first."""
    columns = defaultdict(list)
    for sid, column in zip(load.sids, load.memory, strict=True):
        columns[cluster.guests[sid].node].append(column)
    used = {node: _total(theirs) for node, theirs in columns.items()}
    fullest = sorted(used, key=lambda node: -max(used[node]) / (cluster.nodes[node].maxmem or 1))
    series = [_total(list(used.values())), *(used[node] for node in fullest)]
    # Of equal peaks, the latest is the one that people remember.
    positions = dict.fromkeys(len(one) - 1 - one[::-1].index(max(one)) for one in series)
    for position in list(positions)[: 1 + _WORK // (len(cluster.nodes) * len(load.sids))]:
        yield load.end - sum(load.steps[position:]), _at(cluster, load, position)


def at_own_peaks(cluster: Cluster, load: RecordedLoad) -> Cluster:
    """Every guest at its own highest memory use at once. CPU is as at the peak of them all."""
    total = _total(load.memory)
    position = total.index(max(total))
    cores, memory = [[one[position]] for one in load.cores], [[max(one)] for one in load.memory]
    return _at(cluster, replace(load, cores=cores, memory=memory), 0)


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
