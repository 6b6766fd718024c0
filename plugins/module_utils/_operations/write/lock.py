"""The cluster-wide lock, held for seconds around one reading and write of the options."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from ..._api import lock_rules
from ..._api.errors import RequestError
from ..._api.lock_rules import LockRules, read_lock_rules
from ..._api.retry import Backoff
from ..._model.claims import claims_in
from ..._model.cluster import Cluster
from ..._model.errors import EvenkeelError, RefusedError
from ..._model.notes import LOCK_RULE
from ..._model.phrases import duration
from ..module import run_id
from ..module.run_settings import lock_timeout
from ..module.session import Session
from ..read.waiting import WaitTimeout, seconds, wait_for
from .local_turn import LocalTurn
from .lock_members import NoLockError, write_with_members
from .options import restore_options

# Proxmox gives a request up within 40 s, so by then a dead holder's last write has landed.
LAPSE_SECONDS = 45
# The rest of that time is all that a holder may let pass before it sends a request.
FRESH_SECONDS = 5
RELEASE_SECONDS = 10
PATIENCE_SECONDS = 5  # of what is urgent; a holder that is well lets go sooner
_LAPSED = "lapsed lock"  # one that this run cannot remove; its later tasks need not wait again
_HOLDER = re.compile(r"run (?P<run>\S+), process (?P<process>\S+),")


class LockBusyError(RefusedError):
    """Another run has held the lock for as long as this one would wait."""


class LockLostError(EvenkeelError):
    """Another run has taken the lock over, so what was read under it no longer counts."""


@dataclass
class _Hold:
    turn: LocalTurn
    token: str = field(default_factory=lambda: secrets.token_hex(4))
    writes: int = 0
    written_at: float = 0
    depth: int = 0
    held: bool = False
    done_without: bool = False
    asked: bool = False  # a request for it went out, and its answer may have been lost
    seen: tuple[str, float] | None = None  # another's comment, and since when it has not changed

    def owns(self, rules: LockRules) -> bool:
        return f"turn {self.token}-" in (rules.holder or "")

    def next_comment(self) -> str:
        """Each differs from the last: a write that changes nothing keeps the digest."""
        self.writes, self.written_at = self.writes + 1, seconds()
        return (
            f"evenkeel.pve holds this for seconds. Its run {run_id.this_run()},"
            f" process {run_id.this_process()}, turn {self.token}-{self.writes}"
        )


_HOLDS: WeakKeyDictionary[Session, _Hold] = WeakKeyDictionary()


@contextmanager
def locked(session: Session, timeout: float | None = None) -> Iterator[None]:
    """It nests. Where the lock cannot be had, this waits only while it can see one."""
    if session.check_mode:
        yield
        return
    hold = _hold(session)
    hold.depth += 1
    try:
        if not (hold.held or hold.done_without):
            _acquire(session, hold, lock_timeout() if timeout is None else timeout)
        yield
    finally:
        hold.depth -= 1
        if not hold.depth:
            _release(session, hold)


def confirm_lock(session: Session) -> LockRules:
    """Call this last before a write."""
    hold = _hold(session)
    while True:
        rules = read_lock_rules(session.client)
        if hold.held and not hold.owns(rules):
            hold.held = False
            raise LockLostError(f"The lock {LOCK_RULE} was taken from this run, or deleted.")
        if not hold.held or _is_fresh(hold):
            return rules
        _rewrite(session, hold, rules)


def watch_lock(session: Session) -> None:
    """For a run that waits for something else first, so that the two waits do not add up."""
    _has_lapsed(_hold(session), read_lock_rules(session.client))


def clear_leftovers(session: Session, cluster: Cluster) -> None:
    """For a run with nothing to write: a dead run's lock, a marked stop, its own lost notes."""
    if session.check_mode or not (cluster.has_lock_rules or session.memory.notes_vanished):
        return
    if session.privileges.missing(["write_options", "write_ha"]):
        return
    for claim in claims_in(cluster.notes):
        session.memory.claims_seen.setdefault(claim, seconds())
    with suppress(LockBusyError, RequestError):
        rules = read_lock_rules(session.client)
        is_left = bool(rules.stops) if rules.holder is None else not _is_alive(rules.holder)
        if is_left or session.memory.notes_vanished:
            with locked(session):
                pass


def _hold(session: Session) -> _Hold:
    if session not in _HOLDS:
        _HOLDS[session] = _Hold(LocalTurn(str(session.client.settings.endpoints[0])))
    return _HOLDS[session]


def _acquire(session: Session, hold: _Hold, timeout: float) -> None:
    backoff = Backoff(session.client.settings.retry_timeout)

    def look() -> str | None:
        try:
            return _attempt(session, hold)
        except RequestError as error:
            error.transient = error.transient and backoff.pause()
            raise

    try:
        wait_for(session, "the lock", look, timeout)
    except WaitTimeout as error:
        raise LockBusyError(
            f"The lock {LOCK_RULE} was not released within {duration(timeout)}: {error.state}."
            " Run again, or raise evenkeel_lock_timeout. The lock of a run that has died is taken"
            f" over after {duration(LAPSE_SECONDS)}."
        ) from None


def _attempt(session: Session, hold: _Hold) -> str | None:
    rules = read_lock_rules(session.client)
    is_dead = rules.holder == session.memory.recall(_LAPSED)
    if rules.holder is not None and not (is_dead or hold.owns(rules) or _has_lapsed(hold, rules)):
        holder = _HOLDER.search(rules.holder)
        return f"it is held by {run_id.locate(holder['run']) if holder else 'somebody else'}"
    if not hold.turn.take():
        return "another run on this machine is writing"
    hold.asked = True
    try:
        if rules.holder is None:
            create = partial(lock_rules.create_lock, session.client, hold.next_comment())
            hold.held = write_with_members(session, rules, create)
        else:
            hold.held = _rewrite(session, hold, rules)
    except NoLockError as error:
        hold.done_without = True
        session.memory.keep(_LAPSED, rules.holder)
        _say_why_not(session, str(error))
    if hold.held or hold.done_without:
        return None
    hold.asked = False
    hold.turn.release()
    return "another run was quicker"


def _has_lapsed(hold: _Hold, rules: LockRules) -> bool:
    """By this run's own clock, which no node can move."""
    if rules.holder is None:
        return False
    if hold.seen is None or hold.seen[0] != rules.holder:
        hold.seen = rules.holder, seconds()
    return seconds() - hold.seen[1] >= LAPSE_SECONDS and not _is_alive(rules.holder)


def _is_alive(comment: str) -> bool:
    """A holder that can be seen to live is only slow, and its write may yet land."""
    holder = _HOLDER.search(comment)
    if holder is None or holder["process"] == run_id.this_process():
        return False
    return bool(run_id.is_alive(holder["run"]) and run_id.is_alive(holder["process"]))


def _is_fresh(hold: _Hold) -> bool:
    return seconds() - hold.written_at <= FRESH_SECONDS


def _rewrite(session: Session, hold: _Hold, rules: LockRules) -> bool:
    earlier = hold.written_at
    swap = partial(lock_rules.rewrite_lock, session.client, rules.holder or "", hold.next_comment())
    sent, hold.written_at = hold.written_at, earlier
    if rewritten := write_with_members(session, rules, swap):
        hold.written_at = sent
    return rewritten


def _release(session: Session, hold: _Hold) -> None:
    backoff = Backoff(min(RELEASE_SECONDS, session.client.settings.retry_timeout))
    try:
        while hold.asked:
            try:
                with session.client.single_attempts():
                    _let_go(session, hold)
            except EvenkeelError as error:
                if isinstance(error, RequestError) and error.transient and backoff.pause():
                    continue
                if hold.held:
                    session.warn(f"The lock {LOCK_RULE} is left for the next run to clear. {error}")
                break
    finally:
        hold.held = hold.done_without = hold.asked = False
        hold.turn.release()


def _let_go(session: Session, hold: _Hold) -> None:
    rules = read_lock_rules(session.client)
    may_have_written = hold.held or hold.done_without
    hold.held = hold.owns(rules) and not hold.done_without
    if (may_have_written or hold.held) and (rules.stops or session.memory.notes_vanished):
        if hold.held and not _is_fresh(hold):
            _rewrite(session, hold, rules)
        restore_options(session, rules, hold.held)
    # DELETE takes no digest, so a late one would remove a successor's lock.
    if hold.held and not (_is_fresh(hold) or _rewrite(session, hold, rules)):
        return
    if hold.held:
        lock_rules.delete_rule(session.client, LOCK_RULE)
    hold.held = hold.done_without = hold.asked = False


def _say_why_not(session: Session, cause: str) -> None:
    if cause and not session.memory.recall("told_of_no_lock"):
        session.memory.keep("told_of_no_lock", True)
        session.warn(
            f"This run cannot take the lock {LOCK_RULE}: {cause.rstrip('.')}. It reads back what"
            " it writes, but a run that writes at the same moment could still undo it."
        )
