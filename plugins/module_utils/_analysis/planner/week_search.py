"""The fewest moves to a goal over the week: a beam search, as in `search`, on hourly loads.

The variance of the nodes' loads is quadratic in them, so dot products give every move's effect
nearly exactly. Only the most promising are then worked out in full.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from math import inf
from operator import mul

from .search import Assignment, Problem, Solution, Vet, score_of
from .week import Hours, Week, dot

_WIDTH = 8
_WORKED_OUT = 12  # moves from each state
_PATIENCE = 3  # moves without a gain worth their price
_MOST_REFUSALS = 40
_STATE_WORK, _WORK_FOR_A_UNIT = 1000, 50  # in the units of `search`
_GREEDY_SHARE = 40  # how far past its effort the narrowest search may go, for a long plan

_Estimate = tuple[float, int, int]  # the change in variance, unit, target node


@dataclass(frozen=True)
class _State:
    steps: tuple[Assignment, ...]  # no unit moves twice
    week: Week
    room: Sequence[float]


class WeekSearch:
    """Keeps its dot products from one search to the next, whose units must be the same."""

    def __init__(self, start: Week, loads: Sequence[Sequence[Hours]], price: float) -> None:
        """`loads` has each unit's load on each kind of node. A migration must gain `price`."""
        self._start, self._loads, self._price = start, loads, price
        self._nodes = list(start.loads)
        self._even = [total / len(self._nodes) for total in start.totals]
        self._scale = [
            weight / total**2 if total else 0
            for weight, total in zip(start.weights, start.totals, strict=True)
        ]
        self._masses = [[dot(self._scale, load) for load in unit] for unit in loads]
        self._norms = [[dot(self._scale, map(mul, one, one)) for one in unit] for unit in loads]
        self._overlaps: dict[tuple[int, frozenset[int]], list[float]] = {}

    def search(self, problem: Problem, goal: float, max_cost: float, effort: int) -> list[Solution]:
        """The best state found at each cost, cheapest first, up to the first to meet the goal."""
        states = effort // (_STATE_WORK + _WORK_FOR_A_UNIT * len(problem.units))
        width = max(1, min(_WIDTH, int(states // min(max_cost, 10))))
        pools: defaultdict[int, dict[frozenset[Assignment], _State]] = defaultdict(dict)
        pools[0][frozenset()] = _State((), self._start, problem.room)
        found: list[Solution] = []
        left, record, stalled = states, inf, 0
        while pools and (cost := min(pools)) <= max_cost and stalled < _PATIENCE:
            beam = self._best(problem, list(pools.pop(cost).values()), width if left > 0 else 1)
            if not beam:
                continue
            best = min(beam, key=lambda state: state.week.imbalance)
            found.append(self._solution(problem, best))
            if (
                found[-1].score <= goal
                or cost == max_cost
                or left < -_GREEDY_SHARE * max(states, 1)
            ):
                break
            priced = best.week.imbalance + self._price * cost
            record, stalled = (priced, 0) if priced < record else (record, stalled + 1)
            left -= len(beam)
            for state in beam:
                for steps in self._promising(problem, state):
                    pool = pools[cost + _cost(problem, steps)]
                    if (key := frozenset(state.steps + steps)) not in pool:
                        pool[key] = self._after(problem, state, steps)
        return found

    def descend(
        self, problem: Problem, vet: Vet, goal: float, max_cost: float
    ) -> Iterator[Solution]:
        """Always the best move that passes: tests are few, so none goes to a lesser move first."""

        def priced(state: _State) -> float:
            return state.week.imbalance + self._price * _cost(problem, state.steps)

        state, refusals = _State((), self._start, problem.room), 0
        yield (last := self._solution(problem, state))
        while last.score > goal and refusals < _MOST_REFUSALS:
            options = (
                self._after(problem, state, steps)
                for steps in self._promising(problem, state)
                if last.cost + _cost(problem, steps) <= max_cost
            )
            gaining = [option for option in options if priced(option) < priced(state)]
            if not gaining:
                return
            if vet((best := min(gaining, key=_score)).steps):
                state = best
                yield (last := self._solution(problem, state))
            else:
                problem, refusals = problem.without(best.steps[-1]), refusals + 1

    @staticmethod
    def _best(problem: Problem, states: list[_State], width: int) -> list[_State]:
        kept: list[_State] = []
        for state in sorted(states, key=_score):
            if len(kept) < width and (problem.vet is None or problem.vet(state.steps)):
                kept.append(state)
        return kept

    def _solution(self, problem: Problem, state: _State) -> Solution:
        score = score_of(state.week.imbalance / 100, len(self._nodes))
        return Solution(state.steps, _cost(problem, state.steps), score)

    def _promising(self, problem: Problem, state: _State) -> Iterator[tuple[Assignment, ...]]:
        """The best legal moves, and the best blocked one after a move that clears its way."""
        units, moved = problem.units, dict(state.steps)

        def rivals_on(index: int, node: int) -> list[int]:
            return [one for one in units[index].rivals if moved.get(one, units[one].home) == node]

        legal, blocked = [], []
        for estimate in self._estimates(problem, state):
            _change, index, node = estimate
            unit = units[index]
            if unit.memory > state.room[node] or (unit.rivals and rivals_on(index, node)):
                blocked.append(estimate)
            else:
                legal.append(estimate)
        best = nsmallest(_WORKED_OUT, legal)
        yield from (((index, node),) for _change, index, node in best)
        if not (blocked and best and (wanted := min(blocked)) < best[-1]):
            return
        _change, index, node = wanted
        rivals, lacking = rivals_on(index, node), units[index].memory - state.room[node]
        clearing = [
            (change, other, refuge)
            for change, other, refuge in legal
            if units[other].home == node and units[other].memory >= lacking
            if rivals in ([], [other])
        ]
        if clearing:
            yield min(clearing)[1:], (index, node)

    def _estimates(self, problem: Problem, state: _State) -> Iterator[_Estimate]:
        kinds, moved = problem.kinds, dict(state.steps)
        overlaps = [self._overlap(problem, state, node) for node in range(len(kinds))]
        # Between unequal nodes, a move also shifts the even load that overlaps are measured from.
        weights = self._start.weights
        shift = dot(weights, state.week.totals) / len(kinds) - dot(weights, self._even)
        for index, unit in enumerate(problem.units):
            if index in moved:
                continue
            norms, masses, kind = self._norms[index], self._masses[index], kinds[unit.home]
            lifting = norms[kind] - 2 * (overlaps[unit.home][index] - shift * masses[kind])
            landing = [norm - 2 * shift * mass for norm, mass in zip(norms, masses, strict=True)]
            for node in unit.targets:
                if node != unit.home:
                    yield lifting + landing[kinds[node]] + 2 * overlaps[node][index], index, node

    def _overlap(self, problem: Problem, state: _State, node: int) -> list[float]:
        """For each unit, how much of its load falls into the hours in which the node is busy."""
        turnover = (i for i, target in state.steps if node in (target, problem.units[i].home))
        key = node, frozenset(turnover)
        if key not in self._overlaps:
            hours = zip(self._scale, state.week.loads[self._nodes[node]], self._even, strict=True)
            surplus, kind = (
                [scale * (load - even) for scale, load, even in hours],
                problem.kinds[node],
            )
            self._overlaps[key] = [dot(surplus, unit[kind]) for unit in self._loads]
        return self._overlaps[key]

    def _after(self, problem: Problem, state: _State, steps: tuple[Assignment, ...]) -> _State:
        week, room, kinds = state.week, list(state.room), problem.kinds
        for index, node in steps:
            unit, loads = problem.units[index], self._loads[index]
            source, target = self._nodes[unit.home], self._nodes[node]
            week = week.after(source, loads[kinds[unit.home]], target, loads[kinds[node]])
            room[unit.home] += unit.memory
            room[node] -= unit.memory
        return _State(state.steps + steps, week, room)


def _score(state: _State) -> float:
    return state.week.score


def _cost(problem: Problem, steps: Sequence[Assignment]) -> int:
    return sum(problem.units[index].cost for index, _node in steps)
