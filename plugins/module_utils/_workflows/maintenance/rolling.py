"""The two ends of rolling work: the plan and the pause before it, and putting away after it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._analysis.capacity.drain import Drain, DrainPlanner
from ..._analysis.capacity.quorum import keeps_quorum
from ..._analysis.node_commands import Answers
from ..._analysis.safeguards.readiness import rolling_obstacles
from ..._api import ceph, details
from ..._model.claims import CONFLICTS, NODE_WORK
from ..._model.cluster import Cluster
from ..._model.errors import EvenkeelError, RefusedError, refuse_for
from ..._model.notes import RECOVER, RECOVERY, NodeWork, Pause
from ..._model.phrases import listing
from ..._operations.module.run_id import describe, is_over, this_run
from ..._operations.module.run_settings import lock_timeout
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_details
from ..._operations.read.live import with_live_states
from ..._operations.read.waiting import WaitTimeout, wait_for, wait_for_api
from ..._operations.write.claims import Rivals, claiming
from ..._operations.write.notes import note, packed, unpacked, update_notes
from ..._operations.write.pause import with_pause, without_pause
from ..._policy.document import Policy
from .approval import NodePlan
from .identity import identify
from .node_return import release

OWNER = "rolling_maintenance"
CEPH_PATIENCE = 30  # seconds; the monitors are silent while they elect a leader


@dataclass(frozen=True)
class RollingOptions:
    """What the user chose."""

    timeout: float
    remaining_guests: str
    reboot: str
    policy: Policy

    @property
    def stops_node(self) -> bool:
        """A run that may leave guests on the node only exercises maintenance mode."""
        return self.remaining_guests != "leave"


def begin(session: Session, answers: Answers, terms: RollingOptions) -> dict[str, Any]:
    """Forecast every drain, then take the claim and pause the balancer in one write."""
    session.require("read", "write_options")
    if terms.reboot in ("always", "if_needed"):
        session.require("reboot")
    rivals = Rivals(CONFLICTS[NODE_WORK])
    rivals.wait(session, lock_timeout())
    cluster = identify(session, answers)
    plan = NodePlan(session)
    wanted = set(plan.nodes_left(cluster, answers.nodes))
    if not wanted:
        return {"order": [], "drains": []}
    work = _claim(cluster, wanted)
    refuse_unless_sound(session, cluster, work)
    master = cluster.manager and cluster.manager.master
    order = sorted(wanted, key=lambda name: (name != work.node, name == master, name))
    _check_quorum(session, cluster, order, terms)

    session.say(f"Order: {', '.join(n + ' (HA master)' * (n == master) for n in order)}")
    if others := sorted(set(cluster.nodes) - wanted):
        session.say(f"Left out: {listing(others)}")
    session.keep(order=order)
    drains = forecast_drains(session, cluster, order, terms)
    for drain in drains:
        session.say("\n".join(drain.lines(cluster)))
    session.keep(drains=[drain.as_dict() for drain in drains])
    plan.check_run(cluster, drains, terms.reboot)
    check_drains(session, cluster, drains)
    named = packed(cluster, (one.sid for drain in drains for one in drain.by("shutdown")))

    def claimed(now: Cluster) -> Cluster:
        work = replace(_claim(now, wanted), since=cluster.time or 0, may_shut_down=named)
        now = with_pause(now, Pause(OWNER, work.run, work.since))
        return replace(now, notes=now.notes.put(work))

    with claiming(session, rivals, claimed) as made:
        was_on = made.before.crs.auto_rebalance
    if was_on:
        session.say("Would pause the balancer." if session.check_mode else "Paused the balancer.")
    plan.save(cluster, drains, terms.reboot)
    return {}


def finish(session: Session, timeout: float) -> dict[str, Any]:
    """Resume the balancer. `node` names one whose work never began, to be brought back."""
    try:
        cluster = wait_for_api(session, timeout)
        work = cluster.notes.get(NodeWork)
        update_notes(session, _put_away)
        if work is None or work.run != this_run():
            return {"node": "", "commands": []}
        if work.noout and work.emptied and _may_lift_noout(session, cluster, work):
            ceph.write_noout(session.client, False)
            work = replace(work, noout=False, ended=True)
            note(session, work)
    except EvenkeelError as error:
        raise EvenkeelError(
            f"The run could not put things back, so the balancer may still be paused. {error}\n"
            f"When the cluster answers and has quorum, run `{RECOVER}`.",
            **error.details,
        ) from error
    if work.returning:  # that step has said what is wrong
        return {"node": "", "commands": []}
    if work.node and work.emptied:
        raise EvenkeelError(_left_behind(cluster, work))
    return {"node": work.node, "commands": release(session) if work.node else []}


def refuse_unless_sound(session: Session, cluster: Cluster, work: NodeWork) -> None:
    headline = "No node may be taken out of service:"
    refuse_for(rolling_obstacles(cluster, work.node), headline)
    troubles: list[str] = []

    def look() -> None:
        if ceph.has_ceph(session.client, cluster.nodes):
            troubles[:] = ceph.read_troubles(session.client)

    try:
        wait_for(session, "Ceph to answer", look, CEPH_PATIENCE)
    except WaitTimeout as error:
        raise RefusedError(f"{error.state}.") from error
    cure = "Repair it, or mute a warning that you accept with `ceph health mute`."
    refuse_for([f"Ceph is not healthy: {trouble}. {cure}" for trouble in troubles], headline)


def forecast_drains(
    session: Session, cluster: Cluster, nodes: Sequence[str], terms: RollingOptions
) -> list[Drain]:
    concerned = [sid for sid, guest in cluster.guests.items() if guest.node in nodes]
    detailed = read_details(session, with_live_states(session, cluster, concerned), concerned)
    planner = DrainPlanner.under(terms.policy, detailed, terms.remaining_guests)
    return [planner.plan(node) for node in nodes]


def check_drains(session: Session, cluster: Cluster, drains: Sequence[Drain]) -> None:
    refuse_for(
        [
            f"{cluster.label(holdout.sid)} on {drain.node}: {holdout.reason}"
            for drain in drains
            for holdout in drain.by("stop")
        ],
        "These guests would stay behind or not fit. Move or stop them, change the rule, or set"
        " the role's remaining_guests variable to migrate, shutdown or migrate_or_shutdown:",
    )
    if any(drain.by("migrate") for drain in drains):
        session.require("migrate")
    if any(drain.by("shutdown") for drain in drains):
        session.require("power", "write_ha")


def _claim(cluster: Cluster, wanted: set[str]) -> NodeWork:
    """A run that is over hands on its notes, so that what it changed is never taken as given."""
    run, earlier, pause = this_run(), cluster.notes.get(NodeWork), cluster.notes.get(Pause)
    if earlier and earlier.run != run and not is_over(earlier):
        raise RefusedError(f"Nodes are being worked on by {describe(earlier.owner, earlier.run)}.")
    if pause and pause.run not in ("", run) and not is_over(pause):
        raise RefusedError(f"The balancer is paused by {describe(pause.owner, pause.run)}.")
    if earlier is None or not earlier.node:
        return NodeWork(OWNER, run)
    if earlier.node not in wanted or earlier.returning:
        raise RefusedError(
            f"An earlier run did not finish with {earlier.node}. Run `{RECOVER}` first."
        )
    return replace(earlier, run=run, ended=False)


def _check_quorum(
    session: Session, cluster: Cluster, order: Sequence[str], terms: RollingOptions
) -> None:
    if len(cluster.nodes) == 1:
        return
    votes = details.read_corosync(session.client)
    nodes = {name: replace(node, corosync=votes.get(name)) for name, node in cluster.nodes.items()}
    if vital := [name for name in order if not keeps_quorum(replace(cluster, nodes=nodes), [name])]:
        danger = (
            f"Without {' or '.join(vital)} the cluster loses quorum, and a node with HA guests"
            " then fences itself. Add a QDevice or a third node."
        )
        if terms.reboot != "never":
            raise RefusedError(danger)
        session.warn(f"Your tasks must not reboot or cut off a node. {danger}")


def _put_away(cluster: Cluster) -> Cluster:
    work = cluster.notes.get(NodeWork)
    if work is None or work.run != this_run():
        notes = cluster.notes
    elif not work.node:
        notes = cluster.notes.drop(NodeWork)
    elif work.emptied or work.returning:
        notes = cluster.notes.put(replace(work, ended=True))
    else:  # this run goes on to undo the drain, and no other may take the node meanwhile
        notes = cluster.notes.put(replace(work, owner=RECOVERY))
    return without_pause(replace(cluster, notes=notes), OWNER, this_run())


def _may_lift_noout(session: Session, cluster: Cluster, work: NodeWork) -> bool:
    """While the node is down, lifting it would set Ceph copying all of the node's data."""
    if work.reboot_ordered or cluster.nodes[work.node].offline:
        return False
    return not ceph.read_troubles(session.client)


def _left_behind(cluster: Cluster, work: NodeWork) -> str:
    left = []
    if cluster.nodes[work.node].status != "online":
        left.append(f"it stays {'in maintenance' if work.maintenance else 'out of service'}")
    stopped = [sid for sid in unpacked(cluster, work.shut_down) if not cluster.guests[sid].running]
    if stopped:
        left.append(f"{listing(map(cluster.label, stopped), 100)} STAYS SHUT DOWN")
    if work.noout:
        left.append("Ceph's noout stays set")
    return (
        f"The run stopped at {work.node}, and no later node was touched. The node may be unfit for"
        f" guests, so {listing(left) or 'none was sent back'}. When it is mended, run this playbook"
        f" again to go on, or `{RECOVER}` to put it back in service."
    )
