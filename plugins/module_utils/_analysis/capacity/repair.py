"""The fewest moves after which the loss of each node is survived."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from math import inf

from .sketch import Outcome, Piece, Sketch

_STUCK = 64 * 2**30  # a guest that stays down weighs as much as this shortage
_FATAL = 2 * 2**30  # and each loss that is not survived this much more
_WIDTHS = (1, 4, 16)
_FIRST_LOOKS = 3  # losses by which a move is rated before all are replayed
_EXPANSIONS = 12  # that the effort pays for, at the least
_MOST_TARGETS = 8
_PATIENCE = 2  # moves in a row that gain nothing


@dataclass(frozen=True, eq=False)
class MovableGroup:
    """Guests that may move, together."""

    pieces: tuple[Piece, ...]
    source: str
    targets: Sequence[str]  # room and rivals aside
    memory: float  # what it takes of `Repair.room`
    rivals: Mapping[str, str]  # sid: its node at the start


Moves = tuple[tuple[MovableGroup, str], ...]  # each with its target


@dataclass(frozen=True)
class State:
    sketch: Sketch
    moves: Moves
    outcomes: Mapping[str, Outcome]  # by lost node
    harm: float

    @property
    def migrations(self) -> int:
        return sum(len(group.pieces) for group, _target in self.moves)

    @property
    def faults(self) -> tuple[int, int]:
        """Losses that are not survived, and those that overfill a node."""
        outcomes = self.outcomes.values()
        return sum(not one.survived for one in outcomes), sum(one.short > 0 for one in outcomes)

    @property
    def rank(self) -> tuple[float, ...]:
        """Of equals the one with the most to spare, so that it lasts when the load shifts."""
        spare = min((n for one in self.outcomes.values() for n in one.spare.values()), default=0)
        return *self.faults, _overfill(self.sketch) > 0, self.migrations, -spare


@dataclass
class Repair:
    """A beam search: narrow at first to find an answer, then wider to find a shorter one."""

    sketch: Sketch
    losses: Sequence[str]  # the nodes whose loss counts
    movable_groups: Sequence[MovableGroup]
    room: Mapping[str, float]  # what arrivals may take on each node
    effort: float
    most_migrations: float = inf
    protect: bool = True  # no move may make a loss fatal that is survived at the start
    _guarded: set[str] = field(default_factory=set)
    _children: dict[frozenset[tuple[MovableGroup, str]], list[State]] = field(default_factory=dict)

    def improvements(self) -> list[State]:
        """States with fewer faults than the start, the best first."""
        outcomes = {node: self.sketch.lose(node) for node in self.losses}
        start = best = State(self.sketch, (), outcomes, _harm(self.sketch, outcomes))
        self._guarded = {node for node, one in outcomes.items() if one.survived and self.protect}
        found = []
        for width in _WIDTHS:
            beam, idle = [start], 0
            while beam and idle < _PATIENCE:
                least = beam[0].harm
                level: dict[object, State] = {}
                for state in beam:
                    if best.harm or state.migrations + 1 < best.migrations:
                        level |= {frozenset(one.moves): one for one in self._after(state)}
                        best = min([best, *level.values()], key=lambda one: one.rank)
                found += [one for one in level.values() if one.faults < start.faults]
                beam = nsmallest(width, level.values(), key=lambda one: one.harm)
                idle = 0 if beam and beam[0].harm < least else idle + 1
        return sorted({id(one): one for one in found}.values(), key=lambda one: one.rank)

    def _after(self, state: State) -> list[State]:
        """The best states that are one move on."""
        key = frozenset(state.moves)
        if key not in self._children and self.sketch.effort.spent < self.effort:
            self._children[key] = self._expand(state)
        return self._children.get(key, [])

    def _expand(self, state: State) -> list[State]:
        """The harm of the worst losses alone is never more than that of all, so it sorts."""
        effort, share = self.sketch.effort, self.effort / _EXPANSIONS
        fatal = [node for node, one in state.outcomes.items() if not one.survived]
        worst = sorted(fatal, key=lambda node: -_harm_of(state.outcomes[node]))[:_FIRST_LOOKS]
        rated, until = [], effort.spent + share
        for group, target in self._candidates(state, worst):
            sketch = state.sketch.after(group.pieces, group.source, target)
            outcomes = {node: sketch.lose(node) for node in worst}
            rated.append((_harm(sketch, outcomes), sketch, outcomes, (group, target)))
            if effort.spent > until:
                break
        kept: list[State] = []
        until = effort.spent + share
        for least, sketch, outcomes, move in sorted(rated, key=lambda one: one[0]):
            if effort.spent > until or (len(kept) == _WIDTHS[-1] and least >= kept[-1].harm):
                break
            if self._completes(sketch, outcomes):
                kept.append(State(sketch, (*state.moves, move), outcomes, _harm(sketch, outcomes)))
                kept = nsmallest(_WIDTHS[-1], kept, key=lambda one: one.harm)
        return kept

    def _completes(self, sketch: Sketch, outcomes: dict[str, Outcome]) -> bool:
        """Adds the other losses, unless one that is guarded proves fatal."""
        for node in self.losses:
            outcomes[node] = outcomes.get(node) or sketch.lose(node)
            if node in self._guarded and not outcomes[node].survived:
                return False
        return True

    def _candidates(self, state: State, worst: Sequence[str]) -> Iterator[tuple[MovableGroup, str]]:
        """The likeliest first: large guests, off a node that takes part, to a roomy one."""
        room = dict(self.room)
        moved: dict[str, str] = {}
        for group, target in state.moves:
            room[group.source] += group.memory
            room[target] -= group.memory
            moved |= {piece.sid: target for piece in group.pieces}
        short = (n for lost in worst for n, left in state.outcomes[lost].spare.items() if left < 0)
        involved = {*worst, *short}
        roomiest = {node: n for n, node in enumerate(sorted(room, key=lambda node: -room[node]))}
        left, larger, ranked = self.most_migrations - state.migrations, Counter[str](), []
        for group in sorted(self.movable_groups, key=lambda one: -one.memory):
            if group.pieces[0].sid not in moved and len(group.pieces) <= left:
                larger[group.source] += 1
                ranked.append((group.source not in involved, larger[group.source], group))
        self.sketch.effort.spent += 2 * len(self.movable_groups)
        for _elsewhere, _larger, group in sorted(ranked, key=lambda one: one[:2]):
            barred = {group.source, *(moved.get(sid, node) for sid, node in group.rivals.items())}
            targets = (n for n in group.targets if n not in barred and group.memory <= room[n])
            # The policy may count memory otherwise than the planner's limit does.
            size = sum(piece.memory for piece in group.pieces)
            targets = (n for n in targets if size <= state.sketch.room[n])
            chosen = sorted(targets, key=roomiest.__getitem__)[:_MOST_TARGETS]
            yield from ((group, target) for target in chosen)


def lacking(sketch: Sketch, losses: Sequence[str]) -> dict[str, int]:
    """By lost node, the memory that the others lack in sum. No move changes that."""
    room = {node: max(0, left) for node, left in sketch.room.items()}
    needs = {
        lost: sum(min(piece.memory, piece.boot) for piece in sketch.residents[lost])
        - (sum(room.values()) - room.get(lost, 0))
        for lost in losses
    }
    return {lost: size for lost, size in needs.items() if size > 0}


def _harm(sketch: Sketch, outcomes: Mapping[str, Outcome]) -> float:
    return _overfill(sketch) + sum(map(_harm_of, outcomes.values()))


def _harm_of(outcome: Outcome) -> float:
    return 0 if outcome.survived else _FATAL + outcome.short + _STUCK * len(outcome.stuck)


def _overfill(sketch: Sketch) -> int:
    return -sum(room for room in sketch.room.values() if room < 0)
