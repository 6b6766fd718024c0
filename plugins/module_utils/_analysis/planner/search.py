"""The fewest moves to a goal: a beam search over legal sequences, on plain numbers.

A state's score is sum(load^2) / sum(load)^2. It rises with the imbalance, and a move changes
it in constant time. Work is counted, never timed, so every machine finds the same plan.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nsmallest
from itertools import chain
from math import inf, sqrt

Assignment = tuple[int, int]  # unit, target node
Vet = Callable[[tuple[Assignment, ...]], bool]

_PATIENCE = 6  # moves without a gain before a pass gives up; making room gains nothing at first
_BLOCKED_MOVES_TRIED = 3
_DIGITS = 13  # states that score the same to here are one state, reached in another order
_OFFER_WORK = 3
_STATE_WORK = 30
_VETTING_WORK = 300
_ALIKE = 0.9  # a guest with this share of a refused one's memory, or more, would be refused too


@dataclass(frozen=True, slots=True)
class Unit:
    """What moves as one: a guest, or a keep-together group."""

    cost: int  # guests
    home: int
    weights: Sequence[float]  # its load on each kind of node
    memory: float
    targets: frozenset[int]
    rivals: Sequence[int]  # units


@dataclass(frozen=True)
class Problem:
    loads: Sequence[float]  # by node
    room: Sequence[float]  # bytes that a node may still take
    kinds: Sequence[int]  # nodes of one size are of one kind
    units: Sequence[Unit]
    vet: Vet | None = None  # a costly test of each state it keeps

    def without(self, refused: Assignment) -> Problem:
        """Without that move and its like."""
        unit, node = self.units[refused[0]], refused[1]
        units = [
            replace(one, targets=one.targets - {node})
            if one is unit
            or (not unit.rivals and one.home == unit.home and one.memory >= _ALIKE * unit.memory)
            else one
            for one in self.units
        ]
        return replace(self, units=units)


@dataclass(frozen=True, slots=True)
class Solution:
    steps: tuple[Assignment, ...]
    cost: int
    score: float

    def imbalance(self, nodes: int) -> float:
        return sqrt(max(0, self.score * nodes - 1) / (nodes - 1))


def score_of(imbalance: float, nodes: int) -> float:
    """The highest score that meets this imbalance, allowing for rounding."""
    return (1 + imbalance**2 * (nodes - 1)) / nodes + 10.0**-_DIGITS


def search(problem: Problem, goal: float, max_cost: float, effort: int) -> list[Solution]:
    """The best state found at each cost, cheapest first; it ends at the first to meet the goal.

    The first pass is greedy. Each later one is wider, and looks only for something cheaper.
    """
    best: dict[int, Solution] = {}
    width, left = 1, effort
    while True:
        beam = _Beam(problem, width)
        # Even the greedy pass must end, but a long plan for a large cluster needs more of it.
        for found in beam.run(goal, max_cost, 8 * effort if width == 1 else 1.3 * left):
            if found.cost not in best or found.score < best[found.cost].score:
                best[found.cost] = found
            if found.score <= goal:
                max_cost = found.cost - 1
        left -= beam.work
        affordable = width * left // max(beam.work, 1)
        if max_cost < 1 or not beam.narrowed or affordable < 2 * width:
            return [best[cost] for cost in sorted(best) if cost <= max_cost + 1]
        width = 8 * width if affordable > 40 * width else affordable


class _State:
    __slots__ = ("loads", "moved", "problem", "room", "squares", "steps", "total")

    def __init__(self, problem: Problem, steps: tuple[Assignment, ...]) -> None:
        self.problem, self.steps = problem, steps
        self.loads, self.room = list(problem.loads), list(problem.room)
        self.moved: dict[int, int] = {}
        for index, target in steps:
            unit = problem.units[index]
            source = self.moved.get(index, unit.home)
            self.loads[source] -= unit.weights[problem.kinds[source]]
            self.loads[target] += unit.weights[problem.kinds[target]]
            self.room[source] += unit.memory
            self.room[target] -= unit.memory
            self.moved[index] = target
        self.total = sum(self.loads)
        self.squares = sum([load * load for load in self.loads])

    def place(self, index: int) -> int:
        return self.moved.get(index, self.problem.units[index].home)

    def admits(self, unit: Unit, node: int) -> bool:
        return unit.memory <= self.room[node] and not (
            unit.rivals and any(self.place(rival) == node for rival in unit.rivals)
        )

    def score_after(self, steps: Sequence[Assignment]) -> float:
        loads, kinds = self.loads[:], self.problem.kinds
        for index, target in steps:
            weights, source = self.problem.units[index].weights, self.place(index)
            loads[source] -= weights[kinds[source]]
            loads[target] += weights[kinds[target]]
        return sum([load * load for load in loads]) / sum(loads) ** 2

    def emptiest_first(self) -> list[list[int]]:
        by_kind: list[list[int]] = [[] for _kind in set(self.problem.kinds)]
        for node in sorted(range(len(self.loads)), key=self.loads.__getitem__):
            by_kind[self.problem.kinds[node]].append(node)
        return by_kind


class _Pool:
    """The best sequences of one cost."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.cutoff = inf
        self.entries: dict[float, tuple[Assignment, ...]] = {}

    def offer(self, score: float, steps: tuple[Assignment, ...]) -> None:
        self.entries.setdefault(round(score, _DIGITS), steps)
        if len(self.entries) > 2 * self.width:
            self.trim()

    def trim(self) -> list[float]:
        kept = sorted(self.entries)[: self.width]
        if len(kept) < len(self.entries):
            self.cutoff = kept[-1]
            self.entries = {score: self.entries[score] for score in kept}
        return kept


class _Beam:
    def __init__(self, problem: Problem, width: int) -> None:
        self.problem = problem
        self.pools: defaultdict[int, _Pool] = defaultdict(lambda: _Pool(width))
        self.work = 0
        self.narrowed = False  # if never, the search was exhaustive
        self.residents: defaultdict[int, list[int]] = defaultdict(list)
        self.extremes = [(min(unit.weights), max(unit.weights)) for unit in problem.units]
        for index, unit in enumerate(problem.units):
            self.residents[unit.home].append(index)

    def run(self, goal: float, max_cost: float, max_work: float) -> Iterator[Solution]:
        self.pools[0].offer(_State(self.problem, ()).score_after(()), ())
        record, stalled = inf, 0
        while self.pools and (cost := min(self.pools)) <= max_cost and stalled < _PATIENCE:
            pool = self.pools.pop(cost)
            scores = self._vetted(pool)
            best = next(scores, None)
            if best is not None:
                yield Solution(pool.entries[best], cost, best)
                if best <= goal or cost == max_cost:
                    return
            self.narrowed |= pool.cutoff < inf
            if best is None:
                continue
            record, stalled = (best, 0) if best < record else (record, stalled + 1)
            for score in chain([best], scores):
                if self.work > max_work:
                    break
                self._expand(_State(self.problem, pool.entries[score]), cost)

    def _vetted(self, pool: _Pool) -> Iterator[float]:
        vet = self.problem.vet
        for score in pool.trim():
            self.work += _VETTING_WORK if vet else 0
            if vet is None or vet(pool.entries[score]):
                yield score

    def _expand(self, state: _State, cost: int) -> None:
        loads, moved, kinds = state.loads, state.moved, self.problem.kinds
        by_kind, pools = state.emptiest_first(), self.pools
        blocked, offers, tried, emptiest = [], 0, 0, min(loads)
        for index, unit in enumerate(self.problem.units):
            source = moved.get(index, unit.home)
            lifted = unit.weights[kinds[source]]
            squares = state.squares + lifted * (lifted - 2 * loads[source])
            pool = pools[cost + unit.cost]
            least, most = self.extremes[index]
            at_best = squares + least * (least + 2 * emptiest)
            if at_best >= pool.cutoff * (state.total - lifted + most) ** 2:
                continue
            tried += 1
            for nodes, weight in zip(by_kind, unit.weights, strict=True):
                scale = (state.total - lifted + weight) ** 2
                for target in nodes:
                    score = (squares + weight * (weight + 2 * loads[target])) / scale
                    if score >= pool.cutoff:
                        break  # the fuller nodes of this kind score worse still
                    offers += 1
                    if target == source or target not in unit.targets:
                        continue
                    if state.admits(unit, target):
                        pool.offer(score, (*state.steps, (index, target)))
                    else:
                        blocked.append((score, index, target))
        self.work += _STATE_WORK + cost + 2 * len(self.problem.units) + tried * len(by_kind)
        self.work += offers * _OFFER_WORK
        for _score, index, target in nsmallest(_BLOCKED_MOVES_TRIED, blocked):
            self._make_room(state, cost, (index, target), by_kind)

    def _make_room(
        self, state: _State, cost: int, wanted: Assignment, by_kind: list[list[int]]
    ) -> None:
        """Offer a blocked move with the one that clears its way, which alone looks useless."""
        units, node = self.problem.units, wanted[1]
        unit = units[wanted[0]]
        rivals = [rival for rival in unit.rivals if state.place(rival) == node]
        if len(rivals) > 1:
            return
        for index in rivals or self.residents[node]:
            other = units[index]
            self.work += 1
            if state.place(index) != node or unit.memory > state.room[node] + other.memory:
                continue
            pool = self.pools[cost + unit.cost + other.cost]
            for nodes in by_kind:
                for refuge in nodes:
                    if refuge == node or refuge not in other.targets:
                        continue
                    self.work += 2 * _OFFER_WORK
                    if state.admits(other, refuge):
                        steps = (index, refuge), wanted
                        if (score := state.score_after(steps)) < pool.cutoff:
                            pool.offer(score, state.steps + steps)
                        break
