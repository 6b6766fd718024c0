"""Shut guests down and start them, and wait until that is so."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from ..._api import guests
from ..._api.errors import ApiError
from ..._model.cluster import Cluster
from ..._model.errors import EvenkeelError
from ..._model.phrases import listing
from ..module.session import Session
from ..read.cluster import read_cluster
from ..read.waiting import wait_for


def shut_down(
    session: Session, sids: Sequence[str], timeout: float, skipped: Callable[[str], None]
) -> None:
    """`skipped` is told of each guest that was down already."""
    if not sids:
        return
    ours = _switch(session, sids, "shutdown", timeout, skipped)
    cluster = read_cluster(session)
    # HA recovers even a stopped resource from a node that is away, but not a disabled one.
    for sid in ours:
        if cluster.under_ha(sid):
            guests.disable(session.client, sid)


def start(session: Session, sids: Sequence[str], timeout: float) -> None:
    if sids:
        _switch(session, sids, "start", timeout, lambda _sid: None)


def _switch(
    session: Session,
    sids: Sequence[str],
    action: Literal["start", "shutdown"],
    timeout: float,
    skipped: Callable[[str], None],
) -> list[str]:
    """Return those that were switched. One that fails does not keep the others waiting."""
    cluster, on = read_cluster(session), action == "start"
    tasks, errors = {}, {}
    for sid in sids:
        if _is(session, cluster, sid, on):
            skipped(sid)
            continue
        session.say(f"{'Starting' if on else 'Shutting down'} {cluster.label(sid)}.")
        session.changed = True
        try:
            tasks[sid] = guests.switch(session.client, cluster.guests[sid], action, round(timeout))
        except ApiError as error:
            errors[sid] = error.message.strip()

    def look() -> str | None:
        outcomes = {sid: guests.read_outcome(session.client, task) for sid, task in tasks.items()}
        now = read_cluster(session)
        services = now.services
        pending = []
        for sid in (sid for sid in tasks if not _is(session, now, sid, on)):
            if outcomes[sid] or (sid in services and services[sid].state == "error"):
                errors[sid] = outcomes[sid] or "HA gave up"
            else:
                pending.append(now.label(sid))
        return f"not yet: {listing(pending)}" if pending else None

    wait_for(session, f"the {action} of {listing(sids)}", look, timeout)
    if errors:
        failed = listing(f"{cluster.label(sid)} ({error})" for sid, error in errors.items())
        raise EvenkeelError(f"The {action} failed for {failed}. The task log has the details.")
    return list(tasks)


def _is(session: Session, cluster: Cluster, sid: str, on: bool) -> bool:
    """HA would undo a power state that differs from the requested one."""
    if cluster.under_ha(sid) and (cluster.resources[sid].requested == "started") != on:
        return False
    return guests.read_live_guest(session.client, cluster.guests[sid]).running == on
