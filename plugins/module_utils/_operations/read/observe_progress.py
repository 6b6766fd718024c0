"""Tells an observation as it goes, in few lines however long it lasts or fast the clock runs."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Mapping

from ..._analysis.history.indicators import Indicators
from ..._model.phrases import count, duration

MOST_EVENTS = 20  # after so many, only the totals are told
REPORTS = 4  # in a period
SHORTEST_GAP = 3  # between reports, in seconds on our clock
LONGEST_GAP = 900


class Narrator:
    def __init__(self, say: Callable[[str], None], since: int, until: int) -> None:
        self._say = say
        self._period = max(1, until - since)
        self._told: set[Hashable] = set()
        self._reported_at = time.monotonic()
        self._reported_part: int | None = None
        self._api_is_away = False

    def tell(self, seen: Indicators) -> None:
        self._api_is_away = False
        for key, line in _events(seen).items():
            if key not in self._told:
                self._told.add(key)
                if len(self._told) <= MOST_EVENTS:
                    self._say(f"  {line}")
        elapsed = seen.until - seen.since
        part = REPORTS * elapsed // self._period
        gap = time.monotonic() - self._reported_at
        first = self._reported_part is None
        due = first or gap >= LONGEST_GAP or (part != self._reported_part and gap >= SHORTEST_GAP)
        if due and elapsed < self._period:
            self._reported_at, self._reported_part = time.monotonic(), part
            moves = count(len(seen.balancer_moves), "move")
            self._say(
                f"Watched {duration(elapsed)} of {duration(self._period)}:"
                f" {moves} by the balancer so far."
            )

    def api_is_away(self, state: str) -> None:
        if not self._api_is_away:
            self._say(f"Still watching, but {state}.")
        self._api_is_away = True


def _events(seen: Indicators) -> Mapping[Hashable, str]:
    events: dict[Hashable, str] = {}
    for move in seen.balancer_moves:
        if move.ok:
            took = duration(move.seconds or 0)
            events[move.sid, move.started] = f"Moved {seen.describe(move)} in {took}."
        elif move.ok is False:
            events[move.sid, move.target] = f"Failed to move {seen.describe(move)}: {move.error}."
    for probe in seen.probe_failures:
        line = f"The probe of {seen.label(probe.sid)} at {probe.target} failed: {probe.detail}."
        events.setdefault((probe.sid, probe.target), line)
    for node, why in seen.unread.items():
        events[node] = f"Cannot read the journal or the tasks of {node}: {why}."
    return events
