"""Where one guest has been: each move that a journal or a task tells of, with its cause."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._model.cluster import Cluster
from ..._model.trail import ROOT, Trail, UserTask
from .causes import LEAVING, SKEW_SECONDS, Cause, Causes
from .migrations import TASK_DELAY_SECONDS

_UNRECORDED = Cause("unknown", "no task or journal that could be read shows this move")


@dataclass(frozen=True, slots=True)
class PastMove:
    time: int | None  # None for a move that only its neighbours show
    source: str
    target: str | None
    ok: bool | None  # None while it runs, or if its end is not recorded
    cause: Cause
    error: str | None = None

    def as_dict(self) -> dict[str, Any]:
        cause = self.cause
        return {
            **{key: getattr(self, key) for key in ("time", "source", "target", "ok", "error")},
            "cause": cause.kind,
            "inferred": cause.inferred,
            "rules": list(cause.rules),
            "user": cause.user,
            "text": cause.text,
        }


@dataclass
class _Order:
    index: int  # among the events
    ended: int | None = None
    ok: bool | None = None
    task: UserTask | None = None


def past_moves(cluster: Cluster, sid: str, trail: Trail, since: int) -> list[PastMove]:
    """Oldest first."""
    causes, (orders, unordered) = Causes(cluster, trail), _paired(trail, sid)
    moves = []
    for order in orders:
        event, run = trail.events[order.index], order.task and order.task.run
        ok = order.ok if order.ok is not None or not (run and run.ended) else run.error is None
        if max(event.time, order.ended or 0) >= since:
            cause, error = causes.of_order(order.index), run.error if run else None
            moves.append(PastMove(event.time, event.source, event.target, ok, cause, error))
    for task in (task for task in unordered if task.run.started >= since):
        run = task.run
        previous = max(
            (t.run.started for t in trail.tasks if t.run.started < run.started), default=0
        )
        ok, cause = None if run.ended is None else run.error is None, causes.of_task(task, previous)
        moves.append(PastMove(run.started, run.source, task.target, ok, cause, run.error))
    moves.sort(key=lambda move: move.time or 0)
    # The guest's node was read first, so it says nothing about a move that ended afterwards.
    ends = [*(order.ended for order in orders), *(task.run.ended for task in trail.tasks)]
    outdated = cluster.time is not None and any((end or 0) >= cluster.time for end in ends)
    return list(_with_unrecorded(moves, None if outdated else cluster.guests[sid].node))


def tasks_without_order(trail: Trail, sid: str) -> list[UserTask]:
    return _paired(trail, sid)[1]


def _paired(trail: Trail, sid: str) -> tuple[list[_Order], list[UserTask]]:
    """HA's orders, each with its end and its task; and the tasks that are left."""
    events = trail.events
    orders: list[_Order] = []
    for index, event in enumerate(events):
        if event.subject != sid:
            continue
        if event.kind == "recovered":
            orders.append(_Order(index, event.time, ok=True))
        elif event.kind in LEAVING:
            orders.append(_Order(index))
        elif event.kind == "ended" and orders and orders[-1].ended is None:
            arrived = event.target == events[orders[-1].index].target
            orders[-1] = replace(orders[-1], ended=event.time, ok=arrived if event.target else None)

    def carries_out(task: UserTask, order: _Order) -> bool:
        event = events[order.index]
        end = order.ended or event.time + TASK_DELAY_SECONDS
        return (
            order.task is None
            and task.user == ROOT
            and event.kind != "recovered"
            and event.source == task.run.source
            and event.time - SKEW_SECONDS <= task.run.started <= end
        )

    left = []
    for task in sorted(trail.tasks, key=lambda task: task.run.started):
        if order := next((one for one in reversed(orders) if carries_out(task, one)), None):
            order.task = task
        else:
            left.append(task)
    return orders, left


def _with_unrecorded(moves: Sequence[PastMove], node_now: str | None) -> Iterator[PastMove]:
    """A guest that is next seen elsewhere than it was left has moved in between."""
    for move, seen_on in zip(moves, [*(one.source for one in moves[1:]), node_now], strict=False):
        yield move
        left_on = move.target if move.ok else move.source
        if move.ok is not None and left_on and seen_on and left_on != seen_on:
            yield PastMove(None, left_on, seen_on, True, _UNRECORDED)
