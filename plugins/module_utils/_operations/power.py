"""Shut guests down and start them, and wait until that is so."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from .._analysis.blocking import under_ha
from .._api import guests
from .._model.cluster import Cluster
from .._model.errors import EvenkeelError
from .._model.phrases import listing
from .read import read_cluster
from .session import Session
from .waiting import wait_for


def switch_guests(
    session: Session, sids: Sequence[str], action: Literal["start", "shutdown"], timeout: float
) -> None:
    if not sids:
        return
    cluster, on = read_cluster(session), action == "start"
    tasks = {}
    for sid in sids:
        if _is(session, cluster, sid, on):
            continue
        session.say(f"{'Starting' if on else 'Shutting down'} {cluster.label(sid)}.")
        session.changed = True
        tasks[sid] = guests.switch(session.client, cluster.guests[sid], action, round(timeout))

    def look() -> str | None:
        errors = {sid: guests.read_outcome(session.client, task) for sid, task in tasks.items()}
        now = read_cluster(session)
        pending = [sid for sid in tasks if not _is(session, now, sid, on)]
        services = now.manager.services if now.manager else {}
        for sid in pending:
            if errors[sid] or (sid in services and services[sid].state == "error"):
                raise EvenkeelError(
                    f"The {action} of {now.label(sid)} failed: {errors[sid] or 'HA gave up'}."
                    f" Its task log on {now.guests[sid].node} has the details."
                )
        return f"not yet: {listing(map(now.label, pending))}" if pending else None

    wait_for(session, f"the {action} of {listing(sids)}", look, timeout)


def _is(session: Session, cluster: Cluster, sid: str, on: bool) -> bool:
    """HA would undo a power state that differs from the requested one."""
    if under_ha(cluster, sid) and (cluster.resources[sid].requested == "started") != on:
        return False
    return guests.read_live_state(session.client, cluster.guests[sid])[0] == on
