"""A node's way back into service: after its work, after a drain that failed, or in `recover`."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..._analysis.node_commands import Answers
from ..._analysis.safeguards.readiness import tasks_under_way
from ..._api import ceph, details, nodes
from ..._api.errors import RequestError
from ..._model.cluster import Cluster
from ..._model.drained import UNDRAIN
from ..._model.errors import EvenkeelError
from ..._model.id_ranges import unpack_ids
from ..._model.notes import RECOVER, RECOVERY, NodeWork, maintenance_command
from ..._model.phrases import duration, listing
from ..._operations.commands.migrate import MigrationError, migrate_guests
from ..._operations.commands.power import start
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster
from ..._operations.read.waiting import (
    wait_for,
    wait_for_api,
    wait_until_settled,
    wait_until_steady,
)
from ..._operations.write.notes import forget, held_work, note, unpacked
from .change_report import report_returned
from .node_checks import uses_ceph

# A node that is still up this long after the order to reboot has not taken it.
SHUTDOWN_SECONDS = 300
_LEAVING = ("qmshutdown", "vzshutdown", "qmigrate", "vzmigrate")


def release(session: Session) -> list[str]:
    """The commands that end maintenance mode. Noted first, as a rerun could not drain again."""
    work = held_work(read_cluster(session))
    note(session, replace(work, returning=True, reboot_ordered=0))
    return [maintenance_command("disable", work.node)] if work.maintenance else []


def bring_back(
    session: Session, results: list[Any], timeout: float, at_once: int = 1
) -> dict[str, Any]:
    """Undo the rest of what was noted, once maintenance mode has been told to end."""
    work = held_work(wait_for_api(session, timeout))
    try:
        _leave_maintenance(session, work, results, timeout)
        if work.noout:
            ceph.write_noout(session.client, False)
        cluster = read_cluster(session)
        start(session, unpacked(cluster, work.shut_down), timeout)
        # Done with: a later `recover` must not start what somebody has stopped since.
        if work.shut_down or work.noout:
            note(session, replace(work, shut_down="", noout=False))
        back = dict.fromkeys(unpacked(cluster, work.migrated), work.node)
        errors = migrate_guests(session, cluster, back, timeout, at_once, returning=True)
        cluster = wait_until_settled(session, timeout)
    except EvenkeelError as error:
        if work.owner == RECOVERY:  # no later step of this run would say that it has given up
            with suppress(EvenkeelError):
                note(session, replace(held_work(read_cluster(session)), ended=True))
        raise EvenkeelError(
            f"{work.node} is not fully back in service. {error}\nWhen that is fixed, run"
            f" `{RECOVER}`.",
            **error.details,
        ) from error
    if work.owner == RECOVERY:
        forget(session, NodeWork)
    else:
        note(session, work.released())
    session.keep(not_returned=_report(session, cluster, work, errors))
    for failure in errors.values():
        if isinstance(failure, MigrationError):
            raise failure
    report_returned(session, cluster, work.node, session.kept["not_returned"])
    return {"node": work.node}


def wait_out_reboot(session: Session, work: NodeWork, timeout: float) -> None:
    """A run may die just after its order to reboot. Guests must not return before that lands."""
    if not work.reboot_ordered:
        return
    patience = f"it has not gone down, which it may still do within {duration(SHUTDOWN_SECONDS)}"

    def look() -> str | None:
        waited = nodes.read_time(session.client, work.node) - work.reboot_ordered
        booted = nodes.read_boot_time(session.client, work.node) > work.reboot_ordered
        return None if booted or waited > SHUTDOWN_SECONDS else patience

    wait_for(session, f"the reboot of {work.node} that was ordered", look, timeout)
    wait_until_steady(session, timeout)


def wait_for_ceph(session: Session, timeout: float) -> None:
    def look() -> str | None:
        if not uses_ceph(session, read_cluster(session)):
            return None
        return listing(ceph.read_warnings(session.client)) or None

    wait_for(session, "Ceph to be healthy, with clean placement groups", look, timeout)


def warn_of_old_daemons(session: Session, names: Iterable[str]) -> dict[str, list[str]]:
    """A package upgrade restarts none of Ceph's daemons."""
    try:
        found = ceph.read_old_daemons(session.client)
    except RequestError as error:
        session.warn(f"The versions of Ceph's daemons could not be read. {error}")
        return {}
    old = {node: found[node] for node in names if node in found}
    for node, daemons in old.items():
        session.warn(
            f"Ceph's daemons on {node} do not run the installed version: {listing(daemons, 32)}."
            " Restart them one node at a time: monitors, then managers, then OSDs."
        )
    return old


def _leave_maintenance(
    session: Session, work: NodeWork, results: list[Any], timeout: float
) -> None:
    try:
        Answers(results).check()
    except EvenkeelError:
        # No matter, if the command that was to begin maintenance never arrived either.
        if in_maintenance(read_cluster(session), work.node):
            raise

    def unfinished(cluster: Cluster) -> list[str]:
        return in_maintenance(cluster, work.node) or _still_leaving(session, cluster, work)

    # While another node is down, a drained one is needed all the more.
    others = read_cluster(session).nodes.keys() - {work.node} if work.owner == UNDRAIN else ()
    wait_until_steady(session, timeout, others, unfinished)


def _still_leaving(session: Session, cluster: Cluster, work: NodeWork) -> list[str]:
    """A guest that is on its way down or out would pass for one that is back."""
    vmids = set(map(str, unpack_ids(work.shut_down) | unpack_ids(work.migrated)))
    tasks = details.read_running_tasks(session.client) if vmids else ()
    return [
        f"guest {task['id']} is still in its {task['type']}"
        for task in tasks_under_way(replace(cluster, running_tasks=tasks))
        if task.get("type") in _LEAVING and str(task.get("id")) in vmids
    ]


def in_maintenance(cluster: Cluster, node: str) -> list[str]:
    agent = cluster.agents.get(node)
    asked = agent is not None and agent.mode == "maintenance"
    resting = asked or cluster.nodes[node].status == "maintenance"
    return [f"{node} is still in maintenance"] if resting else []


def _report(
    session: Session, cluster: Cluster, work: NodeWork, errors: dict[str, EvenkeelError]
) -> list[str]:
    expected = [cluster.guests[sid] for sid in unpacked(cluster, work.residents)]
    strays = [guest for guest in expected if guest.node != work.node]
    session.say(
        f"{work.node} is back in service, with {len(expected) - len(strays)} of its"
        f" {len(expected)} guests."
    )
    for guest in strays:
        why = errors.get(guest.sid, "")
        session.warn(
            f"{guest.label} did not return to {work.node}; it is on {guest.node}. {why}".strip()
        )
    return [guest.sid for guest in strays]
