"""Claim work in the notes, under the lock, once no other run's claim is in the way."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from ..._api.config import read_options
from ..._api.errors import RequestError
from ..._model.claims import (
    CONFLICTS,
    RENEWED,
    Work,
    claim_of,
    claims_in,
    with_claim,
    with_run_ended,
    without_claim,
    without_claims,
)
from ..._model.cluster import Cluster
from ..._model.errors import EvenkeelError, RefusedError
from ..._model.notes import RECOVER, Notes
from ..._model.phrases import duration
from ..module.run_id import describe, is_alive, is_over, locate, this_run
from ..module.run_settings import lock_timeout
from ..module.session import Session
from ..read.waiting import WaitTimeout, seconds, wait_for
from .converge import Change, WriteResult
from .lock import LAPSE_SECONDS, LockBusyError, LockLostError, confirm_lock, locked, watch_lock
from .notes import update_notes
from .options import PresentOptions

RENEW_SECONDS = 15


class ClaimedError(RefusedError):
    """Another run is at work."""


class _Overtaken(Exception):
    """A claim was made between the wait and the lock."""


def unchanged(cluster: Cluster) -> Cluster:
    return cluster


class Rivals:
    """The claims of other runs that are in the way. One that is no longer renewed lapses."""

    def __init__(self, kinds: Collection[str], overridden: Collection[str] = ()) -> None:
        self._kinds, self._overridden = kinds, overridden
        self._seen: dict[Work, float] = {}

    def among(self, notes: Notes) -> list[Work]:
        return [one for one in self._others(notes) if not self._has_lapsed(one)]

    def without_lapsed(self, notes: Notes) -> Notes:
        for lapsed in filter(self._has_lapsed, self._others(notes)):
            notes = with_run_ended(notes, lapsed.run)
        return without_claims(notes, is_over)

    def wait(self, session: Session, timeout: float, deadline: float | None = None) -> None:
        left = timeout if deadline is None else max(0, deadline - seconds())
        found: list[Work] = []
        self._seen = session.memory.claims_seen

        def look() -> str | None:
            try:
                found[:] = self.among(read_options(session.client).notes)
            except RequestError:
                if found:
                    raise
                return None  # what comes next meets the outage too, and has its own patience
            if not found:
                return None
            watch_lock(session)
            return f"{found[0].owner} is at work"

        try:
            wait_for(session, "another run", look, 0 if session.check_mode else left)
        except WaitTimeout:
            raise _refusal(found[0], timeout) from None

    def _others(self, notes: Notes) -> list[Work]:
        excused = {this_run(), *self._overridden}
        claims = (one for one in claims_in(notes) if one.kind in self._kinds)
        return [one for one in claims if one.run not in excused and not is_over(one)]

    def _has_lapsed(self, claim: Work) -> bool:
        unchanged_for = seconds() - self._seen.setdefault(claim, seconds())
        return claim.kind in RENEWED and unchanged_for >= LAPSE_SECONDS and not is_alive(claim.run)


@contextmanager
def claiming(
    session: Session, rivals: Rivals, change: Change = unchanged, timeout: float | None = None
) -> Iterator[WriteResult]:
    """`change` sees a reading made under the lock, and the body gives its order under it too."""
    timeout = lock_timeout() if timeout is None else timeout
    deadline = seconds() + timeout

    def checked(cluster: Cluster) -> Cluster:
        if found := rivals.among(cluster.notes):
            if session.check_mode or seconds() >= deadline:
                raise _refusal(found[0], timeout)
            raise _Overtaken
        return change(replace(cluster, notes=rivals.without_lapsed(cluster.notes)))

    while True:
        rivals.wait(session, timeout, deadline)
        with locked(session):
            try:
                result = update_notes(session, checked)
            except _Overtaken:
                continue
            confirm_lock(session)
            yield result
            return


def with_own_claim(cluster: Cluster, kind: str, owner: str, since: int = 0) -> Cluster:
    work = Work(owner, this_run(), since, kind=kind)
    return replace(cluster, notes=with_claim(cluster.notes, work))


def without_own_claim(cluster: Cluster, kind: str) -> Cluster:
    return replace(cluster, notes=without_claim(cluster.notes, this_run(), kind))


class RenewedClaim:
    """For work within one module call. Waits and writes renew it."""

    def __init__(self, session: Session, kind: str) -> None:
        self._session, self._kind = session, kind
        self._rivals = Rivals(CONFLICTS[kind])
        self._renewed_at = self._tried_at = 0.0
        self._is_noted = False
        self.held = False

    def take(self, also: Change = unchanged) -> WriteResult:
        """A token that cannot write the notes goes on without, as it has nothing to undo."""
        session, kind = self._session, self._kind
        if session.privileges.missing(["write_options"]):
            self._rivals.wait(session, lock_timeout())
            self.held = True
            return update_notes(session, also)

        def change(cluster: Cluster) -> Cluster:
            self._is_noted, self._renewed_at = True, seconds()
            return also(with_own_claim(cluster, kind, kind))

        session.memory.may_have_lapsed = lambda: seconds() - self._renewed_at >= LAPSE_SECONDS
        with claiming(session, self._rivals, change) as result:
            self._tried_at = self._renewed_at
        self.held, session.renew_claim = True, self._renew
        return result

    def release(self, also: Change = unchanged) -> WriteResult | None:
        if not (self.held or self._is_noted):
            return None
        session, was_held, found = self._session, self.held and self._is_noted, []
        self._stop_renewing()
        self._is_noted = False

        def change(cluster: Cluster) -> Cluster:
            found.append(claim_of(cluster.notes, this_run(), self._kind))
            return also(without_own_claim(cluster, self._kind))

        result = update_notes(session, change)
        if was_held and None in found and session.memory.may_have_lapsed():
            raise _lost()
        return result

    def _stop_renewing(self) -> None:
        self.held, self._session.renew_claim = False, None

    def _renew(self) -> None:
        if seconds() - self._tried_at < RENEW_SECONDS:
            return
        session, self._tried_at = self._session, seconds()
        # The work will meet an outage by itself, and a later renewal finds out what it meant.
        with suppress(RequestError, LockBusyError, LockLostError), locked(session):
            stored = read_options(session.client)
            present = PresentOptions.of(session, stored, confirm_lock(session))
            own = claim_of(present.notes, this_run(), self._kind)
            if own is None or self._rivals.among(present.notes):
                self._lose()
            else:
                renewed = with_claim(present.notes, replace(own, renewals=own.renewals + 1))
                present.write(stored.crs, renewed)
                self._renewed_at = self._tried_at

    def _lose(self) -> None:
        self._stop_renewing()
        memory = self._session.memory
        memory.keep_notes(without_claim(memory.notes, this_run(), self._kind))
        raise _lost()


def _lost() -> ClaimedError:
    return ClaimedError(
        "This run's claim was ended while the run was delayed, by another run or in Datacenter >"
        " Notes. It stops. Check that the balancer is as it should be, and run this again."
    )


@contextmanager
def released_afterwards(release: Callable[[], object]) -> Iterator[None]:
    """A failure to release must not hide why the work failed."""
    try:
        yield
    except Exception as cause:
        try:
            release()
        except EvenkeelError as error:
            cause.args = (f"{cause}\nIts notes are left for `{RECOVER}`: {error}",)
        raise
    release()


def _refusal(claim: Work, timeout: float) -> ClaimedError:
    if claim.kind in RENEWED:
        who = f"{claim.owner}, in {locate(claim.run)}"
    else:
        who = describe(claim.owner, claim.run)
    return ClaimedError(
        f"The cluster is being worked on by {who}. Two runs must not overlap, so run this again"
        f" when that one has ended. It waited for up to {duration(timeout)}"
        " (evenkeel_lock_timeout).",
        held_by=claim.owner,
    )
