"""The cluster's time: what most nodes say, so that one clock which jumps misleads nobody."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass, replace

from .client import Client
from .details import Clock, read_clock
from .errors import RequestError
from .state import Membership, read_membership

AGREEING_SECONDS = 5
_VOTERS = 3


@dataclass(frozen=True)
class Reading:
    node: str
    clock: Clock
    taken: float  # on our monotonic clock

    def differs_from(self, earlier: Reading) -> float:
        return abs(self.clock.time - earlier.clock.time - (self.taken - earlier.taken))


class ClusterClock:
    def __init__(self) -> None:
        self._trusted: Reading | None = None
        self._nodes: list[str] = []

    @property
    def answering(self) -> str | None:
        return next(iter(self._nodes), None)

    @property
    def reference(self) -> str | None:
        """The node whose time was taken last."""
        return self._trusted.node if self._trusted else None

    def meet(self, membership: Membership) -> None:
        self._nodes = [membership.answering, *sorted({*membership.online} - {membership.answering})]

    def read(self, client: Client) -> Clock:
        """One request while the clock runs on evenly; otherwise nodes are asked until two agree."""
        readings = [self._first(client)]
        if self._trusted is None or readings[0].differs_from(self._trusted) > AGREEING_SECONDS:
            for node in self._nodes[1:]:
                with suppress(RequestError), client.single_attempts():
                    readings.append(_reading(client, node))
                if len(readings) == _VOTERS or _agree(readings):
                    break
        self._trusted = self._choose(readings)
        # The time zone is still that of the node that answers.
        return replace(readings[0].clock, time=self._trusted.clock.time)

    def _first(self, client: Client) -> Reading:
        if self._nodes:
            with suppress(RequestError), client.single_attempts():
                return _reading(client, self._nodes[0])
        # Not known yet, or that node has gone and another host answers.
        self.meet(read_membership(client))
        return _reading(client, self._nodes[0])

    def _choose(self, readings: list[Reading]) -> Reading:
        if len(readings) == 1 or _agree(readings):
            return readings[0]
        by_time = sorted(readings, key=lambda one: one.clock.time - one.taken)
        if len(readings) == _VOTERS:
            return by_time[1]
        # Two that differ need a third voice. Without one, the earlier ends no wait too soon.
        if trusted := self._trusted:
            return min(by_time, key=lambda one: one.differs_from(trusted))
        like_ours = (one for one in by_time if abs(one.clock.time - time.time()) <= 60)
        return next(like_ours, by_time[0])


def _reading(client: Client, node: str) -> Reading:
    return Reading(node, read_clock(client, node), time.monotonic())


def _agree(readings: list[Reading]) -> bool:
    return any(other.differs_from(readings[0]) <= AGREEING_SECONDS for other in readings[1:])
