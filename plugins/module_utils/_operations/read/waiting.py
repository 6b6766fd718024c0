"""Waits that end, show what they see, and outlast an outage of the API."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from dataclasses import replace

from ..._analysis.safeguards.settling import absences, drain_state, settling_state
from ..._api.errors import RequestError
from ..._model.cluster import ROUND_SECONDS, Cluster, Manager
from ..._model.errors import EvenkeelError
from ..._model.phrases import duration, listing
from ..module.session import Session
from .lists import cluster_time, read_lists

STEADY_SECONDS = 3 * ROUND_SECONDS

SHORTEST_PAUSE, LONGEST_PAUSE = 0.1, 3.0
NEWS_SECONDS = 3  # at most one line in this time, and none for a wait that is shorter
REMINDER_SECONDS = 30
HOLDING_ROUNDS = 2
# A round that was under way at the start may have read the old configuration; the next has not.
CONFIRMING_SECONDS = 2 * ROUND_SECONDS
# When the manager sits still for so long, a move that we foresee is not going to come.
OVERDUE_SECONDS = 6 * ROUND_SECONDS


class WaitTimeout(EvenkeelError):
    def __init__(self, what: str, state: str, timeout: float) -> None:
        super().__init__(
            f"Gave up waiting for {what} after {duration(timeout)}. Last seen: {state}.",
            last_state=state,
        )
        self.what = what
        self.state = state
        self.timeout = timeout


def seconds() -> float:
    """The clock of every wait. No node's time can move it."""
    return time.monotonic()


def wait_for(session: Session, what: str, look: Callable[[], str | None], timeout: float) -> None:
    """`look` returns the state that it sees, or None when the wait is over."""
    started = time.monotonic()
    said, said_at = None, 0.0
    while (state := _look(session, look)) is not None:
        waited = time.monotonic() - started
        if waited >= timeout:
            raise WaitTimeout(what, state, timeout)
        if waited - said_at >= (REMINDER_SECONDS if state == said else NEWS_SECONDS):
            session.say(f"Waiting for {what} ({duration(waited)}): {state}")
            said, said_at = state, waited
        if session.renew_claim:
            session.renew_claim()
        time.sleep(min(max(waited / 10, SHORTEST_PAUSE), LONGEST_PAUSE, timeout - waited))


def _look(session: Session, look: Callable[[], str | None]) -> str | None:
    try:
        with session.client.single_attempts():
            return look()
    except RequestError as error:
        if not error.transient:
            raise
        return str(error).rstrip(".")


def wait_for_cluster(
    session: Session,
    what: str,
    pending: Callable[[Cluster], str | None],
    timeout: float,
) -> Cluster:
    """The first reading in which nothing is `pending`."""
    readings: list[Cluster] = []

    def look() -> str | None:
        readings[:] = [read_lists(session)]
        return pending(readings[0])

    wait_for(session, what, look, timeout)
    return readings[0]


def wait_until_it_holds(
    session: Session, what: str, pending: Callable[[Cluster], str | None], timeout: float
) -> None:
    """Orders only queue, so a state that reads right may have its opposite waiting behind it."""
    rounds: set[int | None] = set()

    def look(cluster: Cluster) -> str | None:
        if state := pending(cluster):
            rounds.clear()
            return state
        rounds.add(cluster.manager.timestamp if cluster.manager else None)
        return (
            None
            if len(rounds) > HOLDING_ROUNDS
            else "that state is reached, but has not yet lasted two HA rounds"
        )

    wait_for_cluster(session, what, look, timeout)


def wait_until_settled(session: Session, timeout: float) -> Cluster:
    """Until HA has acted on the present configuration and nothing is moving."""
    watch = _SettlingWatch(session, timeout)
    wait_for(session, "HA to settle", watch.look, timeout)
    return watch.readings[-1]


def wait_until_drained(
    session: Session, node: str, timeout: float, every_guest: bool = False
) -> Cluster:
    """Until the node is in maintenance and HA runs nothing there; `every_guest`: nor anyone."""
    return wait_for_cluster(
        session, f"{node} to be drained", lambda seen: drain_state(seen, node, every_guest), timeout
    )


def read_timed(session: Session) -> Cluster:
    now = cluster_time(session)
    return replace(read_lists(session), time=now)


class _SettlingWatch:
    """The manager does not say which configuration it has read, nor what is in its queue."""

    def __init__(self, session: Session, timeout: float) -> None:
        self._session = session
        self._confirmed_by = time.monotonic() + min(CONFIRMING_SECONDS, timeout / 2)
        self._first_round: int | None = None
        self._still_since: int | None = None
        self.readings: list[Cluster] = []

    def look(self) -> str | None:
        # Imported here, so that a module which never waits does not compile the scheduler.
        from ..._model.scheduler.forecast import forecast

        cluster = read_timed(self._session)
        self.readings[:] = [cluster]
        manager = cluster.manager or Manager()
        last_round = manager.timestamp or 0
        self._first_round = self._first_round or last_round
        if state := settling_state(cluster):
            self._still_since = None
            return state
        if manager.disarmed or not cluster.ha_guests():
            return None
        self._still_since = self._still_since or last_round
        due = [cluster.label(move.sid) for move in forecast(cluster, balancer=False).moves]
        if due and last_round - self._still_since < OVERDUE_SECONDS:
            return f"{listing(due, 4)} should move next"
        # Rounds are not exactly ten seconds apart.
        confirmed = last_round - self._first_round > CONFIRMING_SECONDS - ROUND_SECONDS / 2
        if confirmed or time.monotonic() >= self._confirmed_by:
            return None
        return "nothing is moving; the HA manager's next round will confirm it"


def wait_for_api(session: Session, timeout: float) -> Cluster:
    """Read the cluster after work that may have taken the API with it."""
    return wait_for_cluster(session, "the API", lambda _cluster: None, timeout)


def wait_until_steady(
    session: Session,
    timeout: float,
    excused: Collection[str] = (),
    also: Callable[[Cluster], list[str]] = lambda _cluster: [],
) -> None:
    """A network that has just come back often goes again, so it has to hold for three rounds."""
    whole_since: int | None = None

    def look() -> str | None:
        nonlocal whole_since
        # Forgotten first, so that an answer that never comes starts the count again.
        since, whole_since = whole_since, None
        before = cluster_time(session)
        cluster = read_lists(session)
        if missing := absences(cluster, excused) or also(cluster):
            return "; ".join(missing)
        if since is not None and before - since >= STEADY_SECONDS:
            return None
        whole_since = cluster_time(session) if since is None else since
        return "all are present, but not yet for three rounds"

    wait_for(session, "quorum and every node to be stable for three HA rounds", look, timeout)
