"""The moves that level the load: the search's answer, kept safe for failover."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..._model.load import load_of
from .failover_check import FailoverCheck
from .moves import PlannedMove
from .position import GuestGroup, Position
from .search import Assignment, Problem, Solution, Unit, score_of, search
from .week_search import WeekSearch

_EFFORT = 1_200_000
_RETRY_EFFORT = 60_000
_VETTED_EFFORT = 100_000
_RETRIES = 16
_FREE_RETRIES = 2  # whatever the failover checks have cost


@dataclass(frozen=True)
class Route:
    """Steps from the first board, with the board after each."""

    boards: tuple[Position, ...]
    steps: tuple[Assignment, ...] = ()
    cost: int = 0

    @property
    def end(self) -> Position:
        return self.boards[-1]


@dataclass
class LoadPlanner:
    start: Position
    failover_check: FailoverCheck
    max_cost: float
    refusals: list[str] = field(default_factory=list)  # moves given up for failover's sake

    def __post_init__(self) -> None:
        self._nodes = list(self.start.loads)
        if self.start.week:  # its search takes longer, so the checks get less of the time
            self.failover_check.checks_left //= 3
        self._movable_groups = [] if self.start.on_target else self.start.movable_groups()
        self._verdicts: dict[frozenset[Assignment], str | None] = {}
        self._routes: dict[tuple[Assignment, ...], Route] = {(): Route((self.start,))}

    def plan(self) -> tuple[list[PlannedMove], Position]:
        route = (
            self._best_route() if self._movable_groups and self.max_cost else Route((self.start,))
        )
        return list(self._moves(route)), route.end

    def _best_route(self) -> Route:
        problem = self._problem()
        goal = score_of(self.start.limits.target / 100, len(self._nodes))
        checks = self.failover_check.checks_left
        routes, refused = self._attempt(problem, goal, _EFFORT)
        if refused is not None and self._week_search and checks > 0:
            # Retries would spend the week's few checks on lesser moves, so this comes first.
            self.failover_check.checks_left = checks
            descent = self._week_search.descend(problem, self._is_safe, goal, self.max_cost)
            routes += [self._route(one.steps) for one in descent]
        # Ruling out a refused move and its like gets ahead on few checks, but rules out too much.
        narrowed, step = problem, refused
        for retry in range(_RETRIES):
            free = retry < _FREE_RETRIES and not self.failover_check.exhausted
            if step is None or not (free or self.failover_check.checks_left > 0):
                break
            narrowed = narrowed.without(step)
            safe, step = self._attempt(narrowed, goal, _RETRY_EFFORT)
            routes += safe
        if refused is not None and self.failover_check.checks_left > 0:
            found = self._search(
                replace(problem, vet=self._is_safe), goal, self.max_cost, _VETTED_EFFORT
            )
            routes += [self._route(one.steps) for one in found]
        return min([Route((self.start,)), *routes], key=self._rank)

    def _is_safe(self, steps: tuple[Assignment, ...]) -> bool:
        """The search adds one step or two to a state that was found safe."""
        ends = range(max(1, len(steps) - 1), len(steps) + 1)
        return all(
            self.failover_check.checks_left > 0
            and self._is_legal(self._route(steps[: end - 1]), steps[end - 1])
            and not self._why_unsafe(self._route(steps[:end]))
            for end in ends
        )

    def _route(self, steps: tuple[Assignment, ...]) -> Route:
        if steps not in self._routes:
            self._routes[steps] = self._extended(self._route(steps[:-1]), steps[-1])
        return self._routes[steps]

    def _attempt(
        self, problem: Problem, goal: float, effort: int
    ) -> tuple[list[Route], Assignment | None]:
        found = self._search(problem, goal, self.max_cost, effort)
        return self._safe_part(self._worthwhile(found, goal).steps)

    @property
    def _search(self) -> Callable[[Problem, float, float, int], list[Solution]]:
        return self._week_search.search if self._week_search else search

    @cached_property
    def _week_search(self) -> WeekSearch | None:
        position = self.start
        if position.week is None:
            return None
        by_size = {position.capacity(node): node for node in self._nodes}
        kinds = [by_size[size] for size in sorted(by_size)]
        loads = [
            [position.hourly_load(group, node) for node in kinds] for group in self._movable_groups
        ]
        return WeekSearch(position.week, loads, self.price())

    def _problem(self) -> Problem:
        position, nodes = self.start, self._nodes
        sizes = sorted({position.capacity(node) for node in nodes})
        unit_of = {
            sid: index for index, group in enumerate(self._movable_groups) for sid in group.sids
        }
        number = {node: index for index, node in enumerate(nodes)}
        units = []
        for group in self._movable_groups:
            rivals = position.rivals(group)
            taken = {
                position.cluster.guests[rival].node for rival in rivals if rival not in unit_of
            }
            free = (node for node in position.destinations(group) if node not in taken)
            units.append(
                Unit(
                    cost=len(group.sids),
                    home=number[group.source],
                    weights=[load_of(group.demand, size) for size in sizes],
                    memory=group.memory,
                    targets=frozenset(number[node] for node in free),
                    rivals=sorted({unit_of[rival] for rival in rivals if rival in unit_of}),
                )
            )
        kinds = [sizes.index(position.capacity(node)) for node in nodes]
        return Problem(list(position.loads.values()), list(map(position.room, nodes)), kinds, units)

    def _worthwhile(self, found: Sequence[Solution], goal: float) -> Solution:
        if found[-1].score <= goal:
            return found[-1]
        price, nodes = self.price(), len(self._nodes)
        return min(found, key=lambda one: 100 * one.imbalance(nodes) + price * one.cost)

    def _rank(self, route: Route) -> tuple[float, float]:
        if route.end.on_target:
            return route.cost, route.end.imbalance
        return math.inf, route.end.imbalance + self.price() * route.cost

    def price(self) -> float:
        """The points that a migration must gain: a few percent of what an average guest's can."""
        if self.start.limits.min_gain is not None:
            return self.start.limits.min_gain
        return min(0.5, 10 / max(self._running, 1) / math.sqrt(len(self._nodes) - 1))

    @cached_property
    def _running(self) -> int:
        return sum(guest.running for guest in self.start.cluster.guests.values())

    def _safe_part(self, steps: Sequence[Assignment]) -> tuple[list[Route], Assignment | None]:
        """The safe routes that begin this plan, and the step that ended them."""
        routes, left = [Route((self.start,))], list(steps)
        while left:
            # A step that is unsafe now may be safe after one of the later ones.
            for step in left:
                if self._is_legal(routes[-1], step):
                    route = self._extended(routes[-1], step)
                    if not self._why_unsafe(route):
                        routes.append(route)
                        left.remove(step)
                        break
                    if self.failover_check.checks_left <= 0:
                        return routes, self._refuse(routes[-1], step)
            else:
                return routes, self._refuse(routes[-1], left[0])
        return routes, None

    def _why_unsafe(self, route: Route) -> str | None:
        places = frozenset(dict(route.steps).items())
        if places not in self._verdicts:
            self._verdicts[places] = self.failover_check.why_unsafe(route.end)
        return self._verdicts[places]

    def _refuse(self, route: Route, step: Assignment) -> Assignment:
        if self._is_legal(route, step) and (why := self._why_unsafe(self._extended(route, step))):
            guest = self.start.cluster.label(self._movable_groups[step[0]].sids[0])
            self.refusals.append(f"{guest} cannot go to {self._nodes[step[1]]}: {why}.")
        return step

    def _guest_group(self, position: Position, index: int) -> GuestGroup:
        return position.guest_group(self._movable_groups[index].sids[0])

    def _is_legal(self, route: Route, step: Assignment) -> bool:
        group, node = self._guest_group(route.end, step[0]), self._nodes[step[1]]
        return node != group.source and not route.end.why_not(group, node)

    def _extended(self, route: Route, step: Assignment) -> Route:
        group = self._guest_group(route.end, step[0])
        position = route.end.after(group, self._nodes[step[1]])
        return Route((*route.boards, position), (*route.steps, step), route.cost + len(group.sids))

    def _moves(self, route: Route) -> Iterator[PlannedMove]:
        for number, (index, target) in enumerate(route.steps):
            before, after = route.boards[number : number + 2]
            group, node = self._guest_group(before, index), self._nodes[target]
            yield PlannedMove.of(
                before, after, group, node, self._reason(route, number, group, node)
            )

    def _reason(self, route: Route, number: int, group: GuestGroup, node: str) -> str:
        before, after = route.boards[number : number + 2]
        for index, target in route.steps[number + 1 :]:
            if self._nodes[target] != group.source:
                continue
            later = self._guest_group(before, index)
            if later.source != group.source and before.why_not(later, group.source):
                return f"Makes room on {group.source} for {before.cluster.label(later.sids[0])}."
        loads = ", ".join(
            f"{name} from {before.loads[name]:.0%} to {after.loads[name]:.0%}".replace("%", " %")
            for name in (group.source, node)
        )
        if after.imbalance < before.imbalance:
            return f"Levels the load: {loads}."
        return f"Is part of an exchange that levels the load: {loads}."
