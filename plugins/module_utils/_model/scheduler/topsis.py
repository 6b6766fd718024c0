"""TOPSIS: ranking hypothetical states of the cluster by mean and peak CPU and memory.

An alternative changes one node or two, so its costs follow from the present sums and peaks.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import repeat
from math import dist, fsum, hypot, sqrt

from ..load import Amount
from .bundle import Bundle, Choice

_CORES, _MEMORY = 0, 1
_WEIGHTS = (1 / 18, 2 / 18, 5 / 18, 10 / 18)  # mean CPU, peak CPU, mean memory, peak memory

_Costs = tuple[list[float], list[float]]  # mean and peak, for each alternative


def scores(columns: Sequence[Sequence[float]]) -> list[float]:
    """Score the alternatives by their four costs, a column for each cost. Higher is better."""
    weighted = []
    for column, weight in zip(columns, _WEIGHTS, strict=True):
        factor = weight / hypot(*column)
        weighted.append([cost * factor for cost in column])
    ideal, worst = tuple(map(min, weighted)), tuple(map(max, weighted))
    if ideal == worst:
        return [0.0] * len(columns[0])
    to_ideal = map(dist, zip(*weighted, strict=True), repeat(ideal))
    to_worst = map(dist, zip(*weighted, strict=True), repeat(worst))
    return [far / (far + near) for near, far in zip(to_ideal, to_worst, strict=True)]


def node_scores(used: Sequence[Amount], capacity: Sequence[Amount], size: Amount) -> list[float]:
    """How good each node is as the home of a guest of this size."""
    columns: list[list[float]] = []
    for part in (_CORES, _MEMORY):
        shares = [has[part] / most[part] for has, most in zip(used, capacity, strict=True)]
        if part == _CORES and not size[part]:
            grown = [share + 1 for share in shares]  # no CPU limit: all the node's cores
        else:
            amount = size[part]
            grown = [old + amount / most[part] for old, most in zip(shares, capacity, strict=True)]
        squares, peak, count = hypot(*shares) ** 2, max(shares), len(shares)
        changes = zip(shares, grown, strict=True)
        columns.append(
            [1 + sqrt((squares + new * new - old * old) / count) for old, new in changes]
        )
        columns.append([1 + (new if new > peak else peak) for new in grown])
    return scores(columns)


def highest_score(
    bundles: Sequence[Bundle], used: Mapping[str, Amount], capacity: Mapping[str, Amount]
) -> Choice:
    """The balancer's topsis method. Staying put is not among the alternatives."""
    ranking = scores(
        [*_costs(bundles, used, capacity, _CORES), *_costs(bundles, used, capacity, _MEMORY)]
    )
    position = ranking.index(max(ranking))
    for bundle in bundles:
        _leader, source, _cores, _memory, targets = bundle
        candidates = len(targets) - (source in targets)
        if position < candidates:
            break
        position -= candidates
    return bundle, [target for target in targets if target != source][position]


def _costs(
    bundles: Sequence[Bundle], used: Mapping[str, Amount], capacity: Mapping[str, Amount], part: int
) -> _Costs:
    """The mean and the peak cost of every candidate, for cores or for memory."""
    nodes = {
        node: (has[part] / capacity[node][part], 1 / capacity[node][part])
        for node, has in used.items()
    }
    squares, count = fsum(share * share for share, _unit in nodes.values()), len(nodes)
    second, first = sorted(share for share, _unit in nodes.values())[-2:]
    rows_by_route: dict[tuple[str, tuple[str, ...]], list[tuple[float, float]]] = {}
    means: list[float] = []
    peaks: list[float] = []
    for _leader, source, cores, memory, targets in bundles:
        rows = rows_by_route.get((source, targets))
        if rows is None:
            rows = rows_by_route[source, targets] = [nodes[to] for to in targets if to != source]
        amount = memory if part == _MEMORY else cores
        share, unit = nodes[source]
        left = max(share - amount * unit, 0.0)
        rest = max(squares - share * share, 0.0) + left * left
        peak = max(second, left) if share == first else first
        for share, unit in rows:
            gain = amount * unit
            new = share + gain
            means.append(1 + sqrt((rest + gain * (share + new)) / count))
            peaks.append(1 + (new if new > peak else peak))
    return means, peaks
