"""The nodes' load in each hour of the coming week, under one placement."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, sqrt
from operator import add, mul, sub

from ..._model.cluster import Cluster
from ..history.expected_load import ExpectedLoad

Hours = Sequence[float]  # a load for each hour; 1 is a full node

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Week:
    weights: Hours  # they add up to 1
    loads: Mapping[str, Hours]  # by online node
    totals: Hours
    squares: Hours

    @classmethod
    def expected(cls, cluster: Cluster, load: ExpectedLoad) -> Week:
        residents = defaultdict(list)
        for _sid, guest in sorted(cluster.guests.items()):
            if guest.running:
                residents[guest.node].append(guest)
        online = (node for _name, node in sorted(cluster.nodes.items()) if node.online)
        loads = {node.name: load.on_node(residents[node.name], node, own=True) for node in online}
        hours = list(zip(*loads.values(), strict=True))
        return cls(load.weights, loads, list(map(sum, hours)), [dot(hour, hour) for hour in hours])

    def after(self, source: str, lifted: Hours, target: str, landed: Hours) -> Week:
        """A guest's load differs between nodes of different sizes."""
        old = self.loads[source], self.loads[target]
        new = list(map(sub, old[0], lifted)), list(map(add, old[1], landed))
        squares = [
            rest - a * a - b * b + c * c + d * d
            for rest, a, b, c, d in zip(self.squares, *old, *new, strict=True)
        ]
        totals = list(map(add, self.totals, map(sub, landed, lifted)))
        return Week(self.weights, {**self.loads, source: new[0], target: new[1]}, totals, squares)

    @cached_property
    def imbalance(self) -> float:
        """The mean, in percent."""
        return 100 * dot(self.weights, map(sqrt, self._squared_imbalances))

    @cached_property
    def score(self) -> float:
        """The mean square of the imbalance, in which a bad hour weighs more than in its mean."""
        return dot(self.weights, self._squared_imbalances)

    def mean(self, node: str) -> float:
        return dot(self.weights, self.loads[node])

    @cached_property
    def _squared_imbalances(self) -> Hours:
        nodes = len(self.loads)
        if nodes < 2:
            return [0.0] * len(self.totals)
        return [
            excess / (nodes - 1) if (excess := nodes * square / total**2 - 1) > _ROUNDING else 0.0
            for square, total in zip(self.squares, self._divisors, strict=True)
        ]

    @property
    def _divisors(self) -> Iterable[float]:
        return (total or inf for total in self.totals)


def dot(one: Iterable[float], other: Iterable[float]) -> float:
    product: float = sum(map(mul, one, other))
    return product
