"""The end of a maintenance window: HA is armed again once the cluster holds."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from ..._api.stack import request_arm
from ..._model.claims import WINDOW, claim_of, claims_in, without_claims
from ..._model.cluster import Cluster
from ..._model.errors import EvenkeelError, RefusedError
from ..._model.notes import ARM, NotesFullError, Window
from ..._model.phrases import duration
from ..._operations.commands.arming import wait_until_armed
from ..._operations.module.run_id import describe, is_alive, is_over, this_run
from ..._operations.module.run_settings import lock_timeout
from ..._operations.module.session import Session
from ..._operations.read.lists import cluster_time
from ..._operations.read.waiting import wait_for_api, wait_until_steady
from ..._operations.write.claims import Rivals, claiming, without_own_claim
from ..._operations.write.notes import update_notes
from ..._policy.values import read_node
from .window_guests import check_guests


def close_window(
    session: Session, timeout: float, absent: Collection[str] = (), whoever_opened: bool = False
) -> dict[str, Any]:
    """Arm HA once the cluster holds. `absent` names the nodes that will not be back."""
    cluster = _read_after_work(session, timeout)
    absent = [read_node(name, "absent_nodes", cluster) for name in absent]
    window, claimed = cluster.notes.get(Window), claim_of(cluster.notes, this_run(), WINDOW)
    # The last one out also arms for a run that could not.
    ours = window is not None and (window.run == this_run() or (claimed and is_over(window)))
    if not (ours or whoever_opened) or not (window or cluster.disarmed):
        own = session.memory.notes.get(Window)
        update_notes(session, lambda now: without_own_claim(now, WINDOW))
        if own and own.run == this_run() and not own.ended and cluster.disarmed:
            raise _still_disarmed(RefusedError("The window's note now belongs to another run."))
        session.say("This run did not open the window." if cluster.disarmed else "HA is armed.")
        return {"closed": False, "unprotected_seconds": None}
    if not (whoever_opened or cluster.disarmed):
        session.warn("Somebody armed HA while the window was open.")
    if session.check_mode:
        session.changed = True
        session.say("Would arm HA once quorum and every node have been stable for three HA rounds.")
        return {"closed": True, "unprotected_seconds": None}
    standing = [one for one in claims_in(cluster.notes) if one.kind == WINDOW and whoever_opened]
    for run, owner in {one.run: one.owner for one in standing if is_alive(one.run)}.items():
        if run != this_run():
            session.warn(f"This closes the window of {describe(owner, run)}.")
    return _close(session, timeout, absent, window, {one.run for one in standing})


def _close(
    session: Session,
    timeout: float,
    absent: Collection[str],
    window: Window | None,
    overridden: Collection[str] = (),
) -> dict[str, Any]:
    rivals = Rivals([WINDOW], overridden)

    def with_closing(cluster: Cluster) -> Cluster:
        """The note is this run's until HA is armed, so that no window opens on a stale state."""
        notes = without_claims(cluster.notes, lambda c: c.kind == WINDOW and c.run in overridden)
        noted = notes.get(Window) or Window("arm")
        return replace(cluster, notes=notes.put(replace(noted, run=this_run(), ended=False)))

    def without_window(cluster: Cluster) -> Cluster:
        noted = cluster.notes.get(Window)
        if noted and (noted.run == this_run() or noted == window):
            cluster = replace(cluster, notes=cluster.notes.drop(Window))
        return without_own_claim(cluster, WINDOW)

    try:
        session.require("write_ha")
        rivals.wait(session, lock_timeout())
        wait_until_steady(session, timeout, absent)
        # Even if it reads as armed: our disarm may still be in the manager's queue.
        with ExitStack() as claim:
            try:
                claim.enter_context(claiming(session, rivals, with_closing, timeout=0))
            except EvenkeelError as error:
                # Arming matters more than its note.
                is_full = isinstance(error.__cause__, NotesFullError)
                if not (is_full or "missing_privileges" in error.details):
                    raise
                claim.enter_context(claiming(session, rivals, timeout=0))
            session.changed = True
            request_arm(session.client)
        wait_until_armed(session, timeout)
    except EvenkeelError as error:
        give_up_window(session)
        raise _still_disarmed(error) from error
    seconds = max(0, cluster_time(session) - window.since) if window else None
    session.keep(closed=True, unprotected_seconds=seconds)
    session.say(
        "HA is armed. It is not known when it was disarmed."
        if seconds is None
        else f"HA is armed. The cluster was unprotected for {duration(seconds)}."
    )
    update_notes(session, without_window)
    guests = check_guests(session, window, timeout)
    return {"closed": True, "unprotected_seconds": seconds, **guests}


def take_back_disarm(session: Session, timeout: float, absent: Collection[str]) -> None:
    """For a window that did not open."""
    _close(session, timeout, absent, _read_after_work(session, timeout).notes.get(Window))


def _read_after_work(session: Session, timeout: float) -> Cluster:
    try:
        return wait_for_api(session, timeout)
    except EvenkeelError as error:
        raise _still_disarmed(error) from error


def give_up_window(session: Session) -> None:
    """Leave the arming to the next window or to `recover`."""

    def change(cluster: Cluster) -> Cluster:
        window = cluster.notes.get(Window)
        if window and window.run == this_run():
            cluster = replace(cluster, notes=cluster.notes.put(replace(window, ended=True)))
        return without_own_claim(cluster, WINDOW)

    # Without quorum this cannot be noted; they then go by the run's process.
    with suppress(EvenkeelError):
        update_notes(session, change)


def _still_disarmed(cause: EvenkeelError) -> EvenkeelError:
    return EvenkeelError(
        f"HA IS STILL DISARMED: no guest is recovered if its node fails. {cause}\nOnce every node"
        f" is back, run `{ARM}`. For a node that will not be back, add"
        " `-e maintenance_window_absent_nodes=NODE`.",
        **cause.details,
    )
