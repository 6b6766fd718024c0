"""The emergency stop. It waits for nobody, and needs nothing but the datacenter options."""

from __future__ import annotations

import secrets
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from .._api import config, lock_rules, nodes
from .._api.errors import RequestError
from .._api.lock_rules import LockRules, read_lock_rules
from .._api.retry import Backoff
from .._api.state import read_membership
from .._model.config import MODE, REBALANCE_ON_START, Crs
from .._model.errors import EvenkeelError
from .._model.notes import DamagedNotesError, Notes, NotesFullError, Pause, Stop
from .._operations.module.run_id import this_run
from .._operations.module.session import Session
from .._operations.read.waiting import WaitTimeout, wait_for
from .._operations.write.hidden_crs import HiddenCrsError, HostChangedError, confirm_no_crs
from .._operations.write.lock import PATIENCE_SECONDS, locked
from .._operations.write.lock_members import NoLockError, write_with_members
from .._operations.write.options import switch_off
from .._policy.writes import OptionsWrite

MOST_REPEATS = 5


def emergency_stop(session: Session) -> dict[str, Any]:
    answering = _prepare(session)
    crs = _switch_off(session)
    if not crs.stored:
        # Without Sys.Audit, Proxmox leaves crs out of its answer.
        session.require("read_options")
        crs = _switch_off_if_hidden(session)
    if crs.auto_rebalance or not _stands_already(session):
        session.record(OptionsWrite(crs, crs.switched_off(), Notes(), Notes().put(Stop())))
    if not session.check_mode:
        _make_it_stand(session, answering)
    summary = (
        f"The balancer {'would go' if session.check_mode else 'is'} off, and stays off until a"
        " playbook is given evenkeel_balancer_on=true. A migration under way runs to its end."
    )
    session.say(summary)
    writes = [write.as_dict() for write in session.writes]
    return {"summary": summary, "writes": writes, "skipped_writes": []}


def _prepare(session: Session) -> str | None:
    """Finds a host that has quorum. No failure here may keep the balancer on."""
    with suppress(RequestError), session.client.single_attempts():
        session.require("read_options", "write_options")
        return read_membership(session.client).answering
    return None


def _switch_off(session: Session) -> Crs:
    backoff, was_on = Backoff(session.client.settings.retry_timeout), None
    while True:
        try:
            was_on = was_on or config.read_crs(session.client)
            switch_off(session)
            return was_on
        except RequestError as error:
            if not (error.uncertain and backoff.pause()):
                raise


def _switch_off_if_hidden(session: Session) -> Crs:
    """The stop comes before a `crs` that no host of api_host can write. Returns it as it was."""
    try:
        confirm_no_crs(session)
    except HostChangedError:
        return _switch_off(session)
    except HiddenCrsError as hidden:
        was = Crs(dict(item.partition("=")[::2] for item in hidden.line.split(",")))
        mode = "basic" if was.mode == "basic" else "static"
        known = Crs().updated({MODE: mode, REBALANCE_ON_START: was.rebalance_on_start or None})
        session.warn(
            f"{hidden.node} does not understand `crs: {hidden.line}` in datacenter.cfg, so the"
            f" stop replaces that line with {mode} mode and no balancer. Set your values again"
            " once every node is upgraded."
        )
        if not session.check_mode:
            config.write_crs(session.client, known)
        session.record(OptionsWrite(was, known, Notes(), Notes()))
        return known
    except RequestError:
        session.memory.has_no_crs = True  # no failure here may hold the stop up
    return Crs()


def _stands_already(session: Session) -> bool:
    with suppress(DamagedNotesError):
        return config.read_options(session.client).notes.get(Stop) is not None
    return True


def _make_it_stand(session: Session, answering: str | None) -> None:
    """A new id, also over an earlier stop: it binds the runs that were allowed to lift that."""
    stop = Stop(_time(session, answering), secrets.token_hex(4), this_run(), time.time())
    if _mark(session, stop):
        # Whoever lets go of the lock turns the mark into the note.
        with suppress(EvenkeelError), locked(session, PATIENCE_SECONDS):
            pass
        _switch_off(session)
        _tell_if_unnoted(session, stop)
        return
    rules = _wait_for_no_holder(session)
    for _repeat in range(MOST_REPEATS):
        noted = _note(session, stop, rules)
        if not _switch_off(session).auto_rebalance and (not noted or _is_noted(session, stop)):
            return
    raise EvenkeelError(
        "Somebody keeps writing over the emergency stop. End the other runs, and run this again."
    )


def _time(session: Session, node: str | None) -> int:
    with suppress(RequestError), session.client.single_attempts():
        if node:
            return nodes.read_time(session.client, node)
    return int(time.time())


def _mark(session: Session, stop: Stop) -> bool:
    create = partial(lock_rules.create_mark, session.client, stop)
    backoff = Backoff(min(PATIENCE_SECONDS, session.client.settings.retry_timeout))
    while True:
        try:
            with session.client.single_attempts():
                write_with_members(session, read_lock_rules(session.client), create)
        except NoLockError:
            return False
        except RequestError as error:
            if not (error.transient and backoff.pause()):
                return False
        else:
            return True


def _wait_for_no_holder(session: Session) -> LockRules:
    seen = [LockRules()]

    def look() -> str | None:
        with suppress(RequestError):
            seen[0] = read_lock_rules(session.client)
        return None if seen[0].holder is None else "another run is writing"

    try:
        wait_for(session, "the lock", look, PATIENCE_SECONDS)
    except WaitTimeout:
        session.warn(
            "Another run is in the middle of a write, which could switch the balancer on again."
            " This run cannot mark its lock, so check the balancer in a minute. With Sys.Console,"
            " the other run would see the stop."
        )
    return seen[0]


def _note(session: Session, stop: Stop, rules: LockRules) -> bool:
    ids = sorted(stop.ids.union(*(mark.ids for mark in rules.stops.values())))
    whole = replace(stop, id="+".join(ids))
    try:
        stored = config.read_options(session.client)
        notes, crs = stored.notes.drop(Pause), stored.crs.switched_off()
        try:
            config.write_options(session.client, stored, crs, notes.put(whole))
        except NotesFullError:
            # Shorter than any pause, so that there is room for it wherever one has to go.
            short = Notes({**notes.entries, Stop.KEY: {"since": stop.since, "id": whole.id}})
            config.write_options(session.client, stored, crs, short)
    except (DamagedNotesError, NotesFullError) as error:
        session.warn(f"The stop could not be noted. {error} Then run this again.")
        return False
    except RequestError as error:
        if not error.uncertain:
            raise
    return True


def _is_noted(session: Session, stop: Stop) -> bool:
    noted = config.read_options(session.client).notes.get(Stop)
    return noted is not None and (stop.id in noted.ids or noted.at > stop.at)


def _tell_if_unnoted(session: Session, stop: Stop) -> None:
    try:
        if _is_noted(session, stop):
            return
        cause = (
            "Datacenter > Notes are full, or another run holds the lock. If that run was killed"
            " in the middle of a write, check the balancer in a minute."
        )
    except DamagedNotesError as error:
        cause = str(error)
    session.warn(
        f"The stop could not be noted yet. {cause} Until it can, a disabled HA rule whose name"
        " starts with evenkeel-stop records it; do not delete that rule."
    )
