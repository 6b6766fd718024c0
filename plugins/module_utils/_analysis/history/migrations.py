"""Joins tasks with the journal: who moved where, on whose decision, and how it ended."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ..._model.activity import JournalEntry, LockRefusal, MigrationTask

BOUNCE_SECONDS = 3600
# From the manager's order to the task: a container shuts down first, and nodes queue their work.
TASK_DELAY_SECONDS = 900
_ORDER_DELAY_SECONDS = 60
_CLOCK_SKEW_SECONDS = 5
_NO_REASON = "the HA manager reports a failure"


@dataclass(frozen=True, slots=True)
class ObservedMove:
    sid: str
    source: str | None
    target: str | None
    started: int
    seconds: int | None = None
    ok: bool | None = None  # None while it has not ended
    by_balancer: bool = False
    error: str | None = None

    @property
    def met_backup(self) -> bool:
        """A backup's lock passes, and says nothing about the guest or the balancer."""
        return self.ok is False and "is locked (backup)" in (self.error or "")

    @property
    def unexplained(self) -> bool:
        """Failed without a task, as when the guest is locked."""
        return self.error == _NO_REASON and self.seconds is None


def join_migrations(
    tasks: Iterable[MigrationTask],
    journal: Iterable[JournalEntry],
    partners: Callable[[str], Iterable[str]],
) -> list[ObservedMove]:
    """The balancer's line names one guest; its keep-together `partners` move with it."""
    entries_of: dict[str, list[JournalEntry]] = defaultdict(list)
    chosen_for_partner: set[JournalEntry] = set()
    for entry in sorted(journal, key=lambda entry: (entry.time, entry.kind != "chosen")):
        entries_of[entry.sid].append(entry)
        if entry.kind == "chosen":
            for partner in set(partners(entry.sid)) - {entry.sid}:
                entries_of[partner].append(replace(entry, sid=partner))
                chosen_for_partner.add(entries_of[partner][-1])
    tasks_of: dict[str, list[MigrationTask]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: task.started):
        tasks_of[task.sid].append(task)

    migrations: list[ObservedMove] = []
    for sid in entries_of.keys() | tasks_of.keys():
        guessed = {entry.time for entry in entries_of[sid] if entry in chosen_for_partner}
        joined = _with_tasks(_orders(entries_of[sid]), tasks_of[sid])
        # A partner that left no trace of its own was on the target already, or not yet a partner.
        migrations += _with_targets([m for m in joined if m.source or m.started not in guessed])
    return sorted(migrations, key=lambda migration: (migration.started, migration.sid))


def _orders(entries: Iterable[JournalEntry]) -> list[ObservedMove]:
    """One guest's moves as the journal alone tells them."""
    orders: list[ObservedMove] = []
    for entry in entries:
        last = orders[-1] if orders else None
        if entry.kind == "failed":
            if last:
                orders[-1] = replace(last, ok=False, error=_NO_REASON)
        elif last and _carries_out(entry, last):
            orders[-1] = replace(last, source=entry.source)
        else:
            chosen = entry.kind == "chosen"
            orders.append(
                ObservedMove(entry.sid, entry.source, entry.target, entry.time, by_balancer=chosen)
            )
    return orders


def _carries_out(entry: JournalEntry, choice: ObservedMove) -> bool:
    return (
        entry.kind == "ordered"
        and choice.source is None
        and choice.target == entry.target
        and entry.time - choice.started <= _ORDER_DELAY_SECONDS
    )


def _with_tasks(
    orders: Sequence[ObservedMove], tasks: Iterable[MigrationTask]
) -> list[ObservedMove]:
    """Give each task the latest order before it. An order without a task stands as it is."""
    waiting = list(reversed(orders))
    joined: list[ObservedMove] = []
    for task in tasks:
        order = None
        while waiting and waiting[-1].started <= task.started + _CLOCK_SKEW_SECONDS:
            joined += [order] if order else []
            order = waiting.pop()
        if order and not _belong_together(order, task):
            joined.append(order)
            order = None
        joined.append(_completed(order or ObservedMove(task.sid, None, None, task.started), task))
    return sorted([*joined, *waiting], key=lambda migration: migration.started)


def _belong_together(order: ObservedMove, task: MigrationTask) -> bool:
    return (
        task.started - order.started <= TASK_DELAY_SECONDS
        and order.source in (None, task.source)
        and order.target != task.source
    )


def _completed(order: ObservedMove, task: MigrationTask) -> ObservedMove:
    begun = replace(order, source=task.source, started=task.started)
    if task.ended is None:
        return begun
    error = task.error or order.error
    return replace(begun, seconds=task.ended - task.started, ok=error is None, error=error)


def _with_targets(migrations: Sequence[ObservedMove]) -> Iterator[ObservedMove]:
    """A task does not name its target, but the guest's next move starts there."""
    for this, following in pairwise(migrations):
        yield replace(this, target=following.source) if this.ok and not this.target else this
    yield from migrations[-1:]


def with_lock_errors(
    migrations: Iterable[ObservedMove],
    journal: Iterable[JournalEntry],
    refusals: Iterable[LockRefusal],
) -> list[ObservedMove]:
    """A refusal explains one move that left its node, between that move's order and its failure."""
    failures: dict[str, list[int]] = defaultdict(list)
    for entry in journal:
        if entry.kind == "failed":
            insort(failures[entry.sid], entry.time)
    unused: dict[tuple[str | None, str], list[tuple[int, str]]] = defaultdict(list)
    for refusal in refusals:
        insort(unused[refusal.node, refusal.kind], (refusal.time, refusal.text))

    def explained(move: ObservedMove) -> ObservedMove:
        times, lines = failures[move.sid], unused[move.source, move.sid.partition(":")[0]]
        failed = times[min(bisect_right(times, move.started), len(times) - 1)]
        first = bisect_left(lines, (move.started - _CLOCK_SKEW_SECONDS, ""))
        if first < len(lines) and lines[first][0] <= failed + _CLOCK_SKEW_SECONDS:
            return replace(move, error=lines.pop(first)[1])
        return move

    return [explained(move) if move.unexplained else move for move in migrations]


def bounces(migrations: Iterable[ObservedMove]) -> list[ObservedMove]:
    """The balancer's moves back to a node that the guest left within `BOUNCE_SECONDS`."""
    left: dict[tuple[str, str | None], int] = {}
    found = []
    for move in migrations:
        if move.ok is False:
            continue
        departure = left.get((move.sid, move.target))
        if move.by_balancer and departure is not None:
            found += [move] if move.started - departure <= BOUNCE_SECONDS else []
        left[move.sid, move.source] = move.started
    return found
