"""Who moved in a period, from each node's tasks and journals. A later look reads what is new."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ..._analysis.history.migrations import (
    TASK_DELAY_SECONDS,
    ObservedMove,
    join_migrations,
    with_lock_errors,
)
from ..._api.cluster_clock import AGREEING_SECONDS
from ..._api.details import Clock, read_clock
from ..._api.journal import read_journal, read_lock_refusals
from ..._api.tasks import read_migration_tasks
from ..._model.activity import JournalEntry, LockRefusal, MigrationTask
from ..._model.cluster import Cluster
from ..._model.errors import EvenkeelError
from ..._model.phrases import duration
from ..._model.rules import effective_rules
from ..module.session import Session
from .lists import cluster_time

_OVERLAP_SECONDS = 30  # a line may reach the journal a little after its time


class ActivityLog:
    def __init__(self, session: Session, since: int) -> None:
        self._session, self._since = session, since
        self._nodes: dict[str, _NodeLog] = {}

    def look(
        self, cluster: Cluster, until: int, now: int
    ) -> tuple[list[ObservedMove], dict[str, str]]:
        """Everybody's moves so far, and by node why it could not be read.

        Every node is read: any of them may have been the HA master for a part of the period.
        """
        unread = {}
        for name, node in sorted(cluster.nodes.items()):
            log = self._nodes.setdefault(name, _NodeLog(self._session, name, self._since))
            try:
                if why := f"{name} is offline" if node.offline else log.read(until, now):
                    unread[name] = why
            except EvenkeelError as error:
                unread[name] = str(error).rstrip(".")
        logs = self._nodes.values()
        journal = [entry for log in logs for entry in log.journal.values()]
        tasks = (task for log in logs for task in log.tasks.values())
        moves = join_migrations(tasks, journal, effective_rules(cluster).partners)
        unexplained: dict[str, list[int]] = defaultdict(list)
        for move in moves:
            if move.unexplained and move.source:
                unexplained[move.source].append(move.started)
        for name in (unexplained.keys() & cluster.nodes.keys()) - unread.keys():
            try:
                self._nodes[name].read_refusals(unexplained[name])
            except EvenkeelError as error:
                unread[name] = str(error).rstrip(".")
                # Whether these count against their guests is not known yet.
                moves = [m for m in moves if not (m.unexplained and m.source == name)]
        refusals = (refusal for log in logs for refusal in log.refusals)
        return with_lock_errors(moves, journal, refusals), unread


class _NodeLog:
    """Keys hold times as the node stamped them; values are on the cluster's clock."""

    def __init__(self, session: Session, node: str, since: int) -> None:
        self._session, self._node, self._since = session, node, since
        self.journal: dict[JournalEntry, JournalEntry] = {}
        self.tasks: dict[tuple[str, int], MigrationTask] = {}
        self.refusals: list[LockRefusal] = []
        # A little more on both sides, to pair orders and tasks that lie across an edge.
        self._read_to = since - TASK_DELAY_SECONDS
        self._skews = (0, 0)  # at the look before, and now: the clock may have jumped in between
        self._clock = Clock(since, 0, None)
        self._asked_about: set[int] = set()
        self._doubt = ""

    def read(self, until: int, now: int) -> str:
        """Return why what it shows cannot be trusted, if so."""
        client, node = self._session.client, self._node
        self._clock = read_clock(client, node)
        known = self._skews
        self._skews = known[1], self._skew(now)
        end = until + TASK_DELAY_SECONDS
        first, last = self._stamps(self._read_to - _OVERLAP_SECONDS, end)
        running = (stamp for (_sid, stamp), task in self.tasks.items() if task.ended is None)
        try:
            tasks = read_migration_tasks(client, node, min([first, *running]), last)
            entries = read_journal(client, node, first, last, self._clock)
        except EvenkeelError:
            self._skews = known
            raise
        for task in tasks:
            key = task.sid, task.started
            started = self.tasks[key].started if key in self.tasks else self._dated(task.started)
            ended = task.ended and max(started, self._dated(task.ended))
            self.tasks[key] = replace(task, started=started, ended=ended)
        for entry in entries:
            if entry not in self.journal:
                self.journal[entry] = replace(entry, time=self._dated(entry.time))
                self._check_date(entry.time, self.journal[entry].time)
        self._read_to = min(end, self._clock.time - self._skews[1])
        return self._doubt

    def read_refusals(self, failed_moves: Iterable[int]) -> None:
        """Only after a move has failed without a task: the agent's journal is long."""
        if new := set(failed_moves) - self._asked_about:
            since = min(new) - _OVERLAP_SECONDS
            stamps = self._stamps(since, max(self._read_to, max(new) + TASK_DELAY_SECONDS))
            lines = read_lock_refusals(self._session.client, self._node, *stamps, self._clock)
            fresh = [replace(line, time=self._dated(line.time)) for line in lines]
            self.refusals = [
                *(line for line in self.refusals if line.time < since),
                *(line for line in fresh if line.time >= since),
            ]
            self._asked_about |= new

    def _skew(self, now: int) -> int:
        """By how much the node's time falls outside two readings of the cluster's."""
        own, known = self._clock.time, self._skews[1]
        if abs(own - known - now) <= AGREEING_SECONDS:
            return known
        after = cluster_time(self._session)
        for skew in (known, 0):
            if now - AGREEING_SECONDS <= own - skew <= after + AGREEING_SECONDS:
                return skew
        return own - (now + after) // 2

    def _stamps(self, since: int, until: int) -> tuple[int, int]:
        return since + min(self._skews), until + max(self._skews)

    def _dated(self, stamp: int) -> int:
        """Of the two times that a stamp can mean, the later one that is not in the future."""
        present = self._clock.time - self._skews[1] + _OVERLAP_SECONDS
        times = [stamp - skew for skew in self._skews]
        return max((time for time in times if time <= present), default=min(times))

    def _check_date(self, stamp: int, time: int) -> None:
        first_look = self._read_to < self._since
        if first_look and stamp < self._since <= time:
            self._doubt = (
                f"the clock of {self._node} is {duration(time - stamp)} behind, so moves in its"
                " journal cannot be dated; set the clock right"
            )
