"""Make a plan's writes in order. After a failure: stop, put back, and say what stands."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from ..._api.state import read_manager
from ..._model.errors import EvenkeelError
from ..._model.phrases import count, listing
from ..._policy.writes import RuleWrite, Write, put_back
from ..module.session import Session
from ..read.parallel import PROGRESS_SECONDS
from ..read.waiting import WaitTimeout, wait_for
from .fresh import StaleFactError, guests_assumed
from .writer import ConflictError, Writer

MANAGER_TIMEOUT = 60  # it starts within two rounds of the first resource
COUNTING_TIMEOUT = 25  # two rounds


class StoppedError(EvenkeelError):
    """The plan was left unfinished. `may_replan` when only another writer was in the way."""

    may_replan = False
    doubted: Sequence[str] = ()  # the guests to ask afresh for the next plan


def carry_out(session: Session, writes: Sequence[Write], newcomers: Collection[str] = ()) -> None:
    """The HA manager is given time to take up the `newcomers` before a rule is written."""
    manager_has_run = False
    last_said = time.monotonic()
    for position, write in enumerate(writes):
        writer, recorded = Writer(session, write), len(session.writes)
        try:
            if session.renew_claim:
                session.renew_claim()
            if isinstance(write, RuleWrite) and write.needs_manager and not manager_has_run:
                _wait_for_manager(session)
                manager_has_run = True
            if isinstance(write, RuleWrite) and newcomers:
                _wait_until_counted(session, newcomers)
                newcomers = ()
            writer.perform()
        except EvenkeelError as error:
            session.changed |= writer.in_doubt
            done = position + len(session.writes) - recorded
            raise _stop(session, writes[:done], write, writes[done:], error, writer) from error
        if time.monotonic() - last_said >= PROGRESS_SECONDS:
            last_said = time.monotonic()
            session.say(f"Written {position + 1} of {len(writes)}")


def _wait_for_manager(session: Session) -> None:
    """Until its first round Proxmox counts no nodes, and so refuses any keep-apart rule."""

    def look() -> str | None:
        has_run = read_manager(session.client).node_status
        return None if has_run else "it has not run yet; pve-ha-crm must be running on the nodes"

    wait_for(session, "the HA manager's first round", look, MANAGER_TIMEOUT)


def _wait_until_counted(session: Session, sids: Collection[str]) -> None:
    """In the round that adds a resource, HA chooses nodes as if its guest were not there."""

    def look() -> str | None:
        manager = read_manager(session.client)
        unseen = () if manager.disarmed else set(sids) - manager.services.keys()
        return f"{count(len(unseen), 'resource')} to go" if unseen else None

    with suppress(WaitTimeout):
        wait_for(session, "HA to notice the new resources", look, COUNTING_TIMEOUT)


def _stop(
    session: Session,
    done: Sequence[Write],
    failed: Write,
    pending: Sequence[Write],
    error: EvenkeelError,
    writer: Writer,
) -> StoppedError:
    restored, lost = _restore(session, put_back(done, failed))
    lines = [f"Stopped at: {failed}.", str(error)]
    if writer.in_doubt:
        lines.append("No answer came, so that write may or may not have been made.")
    lines.append(f"Made before it: {len(done)} of {count(len(done) + len(pending), 'write')}.")
    if restored:
        lines.append(f"Put back as it was: {listing(dict.fromkeys(w.name for w in restored))}.")
    if lost:
        lines.append(
            "Removed to allow the change, and NOT restored. These writes would restore it:"
        )
        lines += [f"- {write}" for write in lost]
    lines.append("Remove the cause and run again; the rest will then be written.")
    stopped = StoppedError(
        "\n".join(lines),
        **error.details,
        writes=[write.as_dict() for write in session.writes],
        failed_write={**failed.as_dict(), "in_doubt": writer.in_doubt},
        pending=[write.as_dict() for write in pending],
        put_back=[write.as_dict() for write in restored],
        not_put_back=[write.as_dict() for write in lost],
    )
    stopped.may_replan = isinstance(error, ConflictError | StaleFactError) and not lost
    if isinstance(error, StaleFactError):
        # Where the list is behind for one guest it often is for more, and each would cost a plan.
        stopped.doubted = guests_assumed(pending)
    return stopped


def _restore(session: Session, writes: list[RuleWrite]) -> tuple[list[RuleWrite], list[RuleWrite]]:
    """Those that were made, and those that were not. Each builds on the one before."""
    for position, write in enumerate(writes):
        try:
            Writer(session, write).perform()
        except EvenkeelError:
            return writes[:position], writes[position:]
    return writes, []
