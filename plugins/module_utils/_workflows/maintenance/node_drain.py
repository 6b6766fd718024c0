"""One node's way out of service: prepare, drain, and after the work reboot and verify."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..._analysis.capacity.drain import residents
from ..._analysis.node_commands import GUEST_LIST, REBOOT_CHECKS, Answers, reboot_reason
from ..._analysis.safeguards.readiness import activity, uses_ha
from ..._analysis.safeguards.settling import absences
from ..._api import ceph, nodes
from ..._api.errors import RequestError
from ..._model.cluster import Cluster
from ..._model.drained import drained_nodes
from ..._model.errors import EvenkeelError, RefusedError
from ..._model.notes import NodeWork, maintenance_command
from ..._model.phrases import listing
from ..._model.power import may_restart
from ..._operations.commands.migrate import failed_migrations, migrate_guests
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster
from ..._operations.read.waiting import (
    wait_for,
    wait_for_api,
    wait_for_cluster,
    wait_until_it_holds,
    wait_until_steady,
)
from ..._operations.write.notes import held_work, note, packed, unpacked
from .approval import NodePlan
from .change_report import report_booted, report_drained
from .node_checks import check_quorum, refuse_unless_sound, uses_ceph
from .node_guests import (
    check_sees_all,
    not_drained,
    refuse_unplanned,
    shut_down_noted,
    wait_for_probes,
    wait_for_way_back,
)
from .node_return import release, wait_for_ceph, wait_out_reboot, warn_of_old_daemons
from .rolling import RollingOptions, check_drains, forecast_drains


def prepare(session: Session, node: str, options: RollingOptions) -> dict[str, Any]:
    """Deal with the guests that HA will not, before HA tries: it would retry without end."""
    work = held_work(wait_for_api(session, options.timeout))
    if work.node not in ("", node):
        raise RefusedError(f"{work.node} is still out of service, so {node} cannot follow.")
    wait_out_reboot(session, work, options.timeout)
    if not work.node:
        wait_for_probes(session, options.policy, node, options.timeout)
    wait_for_cluster(
        session, f"{node} to settle", lambda seen: _unsettled(seen, node), options.timeout
    )
    cluster = read_cluster(session, "health")
    refuse_unless_sound(session, cluster, work)
    if not options.lasts:
        _mind_drained_nodes(session, cluster, node, options.reboot != "never")
    [drain] = forecast_drains(session, cluster, [node], options)
    plan = NodePlan(session)
    plan.check_drain(cluster, drain)
    check_drains(session, cluster, [drain])
    refuse_unplanned(cluster, drain, work)
    has_ceph = options.stops_node and uses_ceph(session, cluster)
    if has_ceph:
        _wait_for_leave(session, node, options.timeout)

    to_stop = [holdout.sid for holdout in drain.by("shutdown")]
    to_move = {holdout.sid: str(holdout.target) for holdout in drain.by("migrate")}
    work = replace(
        work,
        node=node,
        residents=packed(cluster, residents(cluster, node), work.residents),
        migrated=packed(cluster, to_move, work.migrated),
        left=packed(cluster, (holdout.sid for holdout in drain.by("leave"))),
        maintenance=work.maintenance or options.lasts or uses_ha(cluster),
        noout=work.noout or (has_ceph and options.noout and not ceph.read_noout(session.client)),
        reboot_ordered=0,
    )
    note(session, work)
    if work.noout:
        ceph.write_noout(session.client, True)
    # Each move that makes room may need the one before it.
    to_make_room = {one.sid: str(one.target) for one in drain.room}
    for moves, at_once in ((to_make_room, 1), (to_move, options.parallel)):
        for error in migrate_guests(session, cluster, moves, options.timeout, at_once).values():
            raise error
    shut_down_noted(session, work, to_stop, options.timeout)

    daemons = ceph.read_daemons(session.client, node) if has_ceph else []
    osds = [str(int(name)) for kind, name in daemons if kind == "osd"]
    # The API judges one OSD at a time; only Ceph's own command judges them together.
    commands = [f"ceph osd ok-to-stop {' '.join(osds)}"] if osds else []
    commands += plan.package_commands()
    if options.stops_node:
        commands.append(GUEST_LIST)
    if work.maintenance:
        commands.append(maintenance_command("enable", node))
    return {"commands": commands, "receipt": str(nodes.read_time(session.client, node))}


def drain(
    session: Session, answers: Answers, since: int, options: RollingOptions
) -> dict[str, Any]:
    """Ends when nothing runs on the node. `receipt` is to be shown once the work is done."""
    timeout = options.timeout
    answers.check()
    cluster = wait_for_api(session, timeout)
    work = held_work(cluster)
    NodePlan(session).check_packages(answers, work.node)
    if options.stops_node:
        check_sees_all(session, cluster, answers, work.node, options.reboot != "never")

    def pending(cluster: Cluster) -> str | None:
        if missing := absences(cluster):
            return "; ".join(missing)
        _fail_on_failed_move(session, cluster, work.node, since)
        return not_drained(session, cluster, work)

    wait = wait_until_it_holds if work.maintenance else wait_for_cluster
    wait(session, f"{work.node} to be empty", pending, timeout)
    if options.stops_node:
        _wait_until_it_may_stop(session, work, timeout)
        session.say(f"No guest runs on {work.node}.")
    work = replace(work, emptied=nodes.read_time(session.client, work.node))
    note(session, work)
    cluster = read_cluster(session)
    went = {sid: cluster.guests[sid].node for sid in unpacked(cluster, work.residents)}
    moved = {sid: node for sid, node in went.items() if node != work.node}
    report_drained(session, cluster, work.node, moved, unpacked(cluster, work.shut_down))
    checks = list(REBOOT_CHECKS) if options.reboot == "if_needed" else []
    if options.reboot in ("always", "if_needed"):
        checks.append(GUEST_LIST)
    return {"moved": moved, "checks": checks, "receipt": _receipt(work)}


def verify(
    session: Session, receipt: str, answers: Answers, options: RollingOptions
) -> dict[str, Any]:
    """Reboot if that is asked for, and see that the node is fit to take guests again."""
    cluster = wait_for_api(session, options.timeout)
    work = held_work(cluster)
    node = work.node
    if receipt != _receipt(work):
        raise EvenkeelError(f"The tasks on {node} failed, or the node became unreachable.")
    reason = {"always": "that was asked for"}.get(options.reboot)
    if options.reboot == "if_needed":
        reason = reboot_reason(answers, node)
    if reason:
        check_sees_all(session, cluster, answers, node, reboots=True)
    if reason or options.reboot == "by_tasks":
        _reboot(session, work, reason, options.timeout)
    wait_until_steady(session, options.timeout)
    wait_for_ceph(session, options.timeout)
    wait_for_way_back(session, node, work.residents, options.timeout)
    warn_of_old_daemons(session, [node])
    rebooted = nodes.read_boot_time(session.client, node) > work.emptied
    if rebooted and work.may_start:
        report_booted(session, cluster, node)
    session.say(f"{node} is healthy{', on a new boot' if rebooted else ''}.")
    NodePlan(session).note_done(node)
    return {"rebooted": rebooted, "commands": release(session)}


def _reboot(session: Session, work: NodeWork, reason: str | None, timeout: float) -> None:
    """Without a reason, the user's tasks have ordered it."""
    node, since = work.node, work.emptied
    if reason:
        _wait_until_it_may_stop(session, work, timeout)
        _mind_drained_nodes(session, read_cluster(session, "health"), node, reboots=True)
        since = nodes.read_time(session.client, node)
        note(session, replace(work, reboot_ordered=since))
        session.say(f"Rebooting {node}: {reason}.")
        try:
            nodes.request_reboot(session.client, node)
        except RequestError as error:
            # The node may go down before it has answered. A second order is never sent.
            if not error.uncertain:
                raise

    def look() -> str | None:
        if nodes.read_boot_time(session.client, node) > since:
            return None
        return f"{node} is up and has not rebooted"

    wait_for(session, f"a new boot of {node}", look, timeout)


def _wait_until_it_may_stop(session: Session, work: NodeWork, timeout: float) -> None:
    def pending(cluster: Cluster) -> str | None:
        if missing := absences(cluster):
            return "; ".join(missing)
        expected = {work.node, *drained_nodes(cluster)}
        for name, other in cluster.nodes.items():
            if other.status == "maintenance" and name not in expected:
                return f"{name} is in maintenance too"
        return _ceph_objection(session, cluster, work.node) or not_drained(session, cluster, work)

    wait_for_cluster(session, f"it to be safe for {work.node} to stop", pending, timeout)


def _mind_drained_nodes(session: Session, cluster: Cluster, node: str, reboots: bool) -> None:
    """Nobody waits for them, and one may have been powered off since the run began."""
    drained = drained_nodes(cluster)
    if node in drained:
        raise RefusedError(f"Another run has drained {node} meanwhile. Run this again.")
    if any(cluster.nodes[name].offline for name in drained):
        check_quorum(session, cluster, [node], reboots)


def _wait_for_leave(session: Session, node: str, timeout: float) -> None:
    wait_for(
        session, f"Ceph to spare {node}", lambda: ceph.read_objection(session.client, node), timeout
    )


def _ceph_objection(session: Session, cluster: Cluster, node: str) -> str | None:
    if not uses_ceph(session, cluster):
        return None
    if warnings := ceph.read_warnings(session.client):
        return f"Ceph is not healthy: {listing(warnings)}"
    return ceph.read_objection(session.client, node)


def _unsettled(cluster: Cluster, node: str) -> str | None:
    """A backup elsewhere does not matter; one here holds a lock, which blocks the move."""
    here = set(residents(cluster, node))
    states = [
        f"{guest.label} is locked ({guest.lock})"
        for sid, guest in cluster.guests.items()
        if guest.node == node and guest.lock and (sid in here or may_restart(guest))
    ]
    return "; ".join([*states, *activity(replace(cluster, running_tasks=()))]) or None


def _fail_on_failed_move(session: Session, cluster: Cluster, node: str, since: int) -> None:
    still_there = residents(cluster, node)
    if not still_there:
        return
    for sid, error in failed_migrations(session, node, since).items():
        # A task can fail after its guest has moved, so the guest is looked up once more.
        if sid in still_there and _stays(session, sid, node):
            raise EvenkeelError(
                f"{cluster.label(sid)} failed to leave {node}: {error}. Its task log"
                " there has the details."
            )


def _stays(session: Session, sid: str, node: str) -> bool:
    return sid in residents(read_cluster(session), node)


def _receipt(work: NodeWork) -> str:
    return f"{work.node}@{work.emptied}"
