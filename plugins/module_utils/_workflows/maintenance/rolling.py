"""The two ends of rolling work: the plan and the pause before it, and putting away after it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from ..._analysis.capacity.drain import Drain, DrainPlanner
from ..._analysis.capacity.lasting_drain import plan_lasting_drains
from ..._api import ceph
from ..._model.claims import CONFLICTS, NODE_WORK
from ..._model.cluster import Cluster, Row
from ..._model.drained import DRAIN
from ..._model.errors import EvenkeelError, refuse_for
from ..._model.notes import RECOVER, RECOVERY, NodeWork
from ..._model.phrases import listing
from ..._operations.module.run_id import this_run
from ..._operations.module.run_settings import lock_timeout
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_details
from ..._operations.read.live import with_live_states
from ..._operations.read.waiting import wait_for_api
from ..._operations.write.claims import Rivals
from ..._operations.write.notes import note, unpacked, update_notes
from ..._operations.write.pause import without_pause
from ..._policy.document import Policy
from .approval import NodePlan
from .change_report import report_ended
from .identity import answers_in_service, identify
from .node_checks import check_quorum, refuse_unless_sound
from .node_claim import claim_nodes, work_to_claim
from .node_return import release

OWNER = "rolling_maintenance"


@dataclass(frozen=True)
class RollingOptions:
    """What the user chose."""

    timeout: float
    remaining_guests: str
    reboot: str
    policy: Policy
    owner: str = OWNER
    noout: bool = True
    make_room: bool = False
    parallel: int = 1
    nodes: Sequence[str] = ()  # in a drain that lasts: this node, and those that follow

    @property
    def lasts(self) -> bool:
        return self.owner == DRAIN

    @property
    def stops_node(self) -> bool:
        """A run that may leave guests on the node only exercises maintenance mode."""
        return self.remaining_guests != "leave"


def begin(session: Session, results: Sequence[Row], options: RollingOptions) -> dict[str, Any]:
    """Forecast every drain, then take the claim and pause the balancer in one write."""
    session.require("read", "write_options")
    if options.reboot in ("always", "if_needed"):
        session.require("reboot")
    rivals = Rivals(CONFLICTS[NODE_WORK])
    rivals.wait(session, lock_timeout())
    answers = answers_in_service(session, results)
    cluster = identify(session, answers)
    plan = NodePlan(session)
    wanted = set(plan.nodes_left(cluster, answers.nodes))
    if not wanted:
        return {"order": [], "drains": []}
    work = work_to_claim(cluster, wanted, OWNER)
    refuse_unless_sound(session, cluster, work)
    master = cluster.manager and cluster.manager.master
    order = sorted(wanted, key=lambda name: (name != work.node, name == master, name))
    check_quorum(session, cluster, order, options.reboot != "never")

    session.say(f"Order: {', '.join(n + ' (HA master)' * (n == master) for n in order)}")
    if others := sorted(set(cluster.nodes) - wanted):
        session.say(f"Left out: {listing(others)}")
    session.keep(order=order)
    drains = forecast_drains(session, cluster, order, options)
    for drain in drains:
        session.say("\n".join(drain.lines(cluster)))
    session.keep(drains=[drain.as_dict() for drain in drains])
    plan.check_run(cluster, drains, options.reboot)
    check_drains(session, cluster, drains)
    claim_nodes(session, cluster, wanted, drains, OWNER, rivals)
    plan.save(cluster, drains, options.reboot)
    return {}


def finish(session: Session, timeout: float, owner: str = OWNER) -> dict[str, Any]:
    """Resume the balancer. `node` names one whose work never began, to be brought back."""
    try:
        cluster = wait_for_api(session, timeout)
        work = cluster.notes.get(NodeWork)
        report_ended(session, update_notes(session, lambda now: _put_away(now, owner)).after)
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


def forecast_drains(
    session: Session, cluster: Cluster, nodes: Sequence[str], options: RollingOptions
) -> list[Drain]:
    drains = _planned_drains(session, cluster, nodes, options)
    return [replace(one, starts=()) for one in drains] if options.reboot == "never" else drains


def _planned_drains(
    session: Session, cluster: Cluster, nodes: Sequence[str], options: RollingOptions
) -> list[Drain]:
    concerned = [sid for sid, guest in cluster.guests.items() if guest.node in nodes]
    detailed = read_details(session, with_live_states(session, cluster, concerned), concerned)
    if not options.lasts:
        planner = DrainPlanner.under(options.policy, detailed, options.remaining_guests)
        return [planner.plan(node) for node in nodes]

    def plan(known: Cluster) -> list[Drain]:
        choices = options.remaining_guests, options.policy, options.make_room
        return list(islice(plan_lasting_drains(known, options.nodes, *choices), len(nodes)))

    drains = plan(detailed)
    if not any(drain.stuck for drain in drains):
        return drains
    # Any VM might make room, which costs a request for each.
    others = (sid for sid, one in detailed.guests.items() if one.running and not one.is_container)
    return plan(read_details(session, detailed, sorted({*concerned, *others})))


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
    moved = [one.sid for drain in drains for one in (*drain.room, *drain.by("migrate"))]
    for need in sorted({"write_ha" if cluster.under_ha(sid) else "migrate" for sid in moved}):
        session.require(need)
    if any(drain.by("shutdown") for drain in drains):
        session.require("power", "write_ha")


def _put_away(cluster: Cluster, owner: str) -> Cluster:
    work = cluster.notes.get(NodeWork)
    if work is None or work.run != this_run():
        notes = cluster.notes
    elif not work.node:
        notes = cluster.notes.drop(NodeWork)
    elif work.emptied or work.returning:
        notes = cluster.notes.put(replace(work, ended=True))
    else:  # this run goes on to undo the drain, and no other may take the node meanwhile
        notes = cluster.notes.put(replace(work, owner=RECOVERY))
    return without_pause(replace(cluster, notes=notes), owner, this_run())


def _may_lift_noout(session: Session, cluster: Cluster, work: NodeWork) -> bool:
    """While the node is down, lifting it would set Ceph copying all of the node's data."""
    if work.reboot_ordered or cluster.nodes[work.node].offline:
        return False
    return not ceph.read_warnings(session.client)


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
        f"The run stopped at {work.node}, and no later node was touched. The node may not be ready"
        f" for guests, so {listing(left) or 'none was sent back'}. When it is fixed, run this"
        f" playbook again to go on, or `{RECOVER}` to put it back in service."
    )
