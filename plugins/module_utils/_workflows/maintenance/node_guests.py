"""The guests of a node that is taken out of service: which may be shut down, and which remain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._analysis.capacity.drain import STARTS_AT_BOOT, Drain, residents
from ..._analysis.node_commands import Answers, unseen_guests
from ..._analysis.placement.fit import Fit
from ..._analysis.placement.migration_network import MigrationNetwork
from ..._analysis.placement.needs import migration_network
from ..._analysis.placement.reason import clauses
from ..._api import guests
from ..._api.facilities import read_inactive_storage
from ..._model.cluster import MOVING, Cluster
from ..._model.errors import RefusedError, refuse_for
from ..._model.notes import NodeWork
from ..._model.phrases import listing
from ..._model.power import may_restart
from ..._operations.commands.power import shut_down
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster, read_configs, read_networks
from ..._operations.read.live import with_live_states
from ..._operations.read.probes import run_probes, tolerating_deletions
from ..._operations.read.waiting import wait_for, wait_for_cluster
from ..._operations.write.notes import note, packed, unpacked
from ..._policy.document import Policy
from ..._policy.selectors import select


def refuse_unplanned(cluster: Cluster, drain: Drain, work: NodeWork) -> None:
    may_shut_down = {*unpacked(cluster, work.may_shut_down), *unpacked(cluster, work.shut_down)}
    may_move = may_shut_down.union(unpacked(cluster, work.may_restart))
    may_start = unpacked(cluster, work.may_start)
    unplanned = {
        **{
            one.sid: f"would be shut down: {one.reason}"
            for one in drain.by("shutdown")
            if one.sid not in may_shut_down
        },
        **{sid: "would restart to move" for sid in drain.restarts if sid not in may_move},
        **{sid: STARTS_AT_BOOT for sid in drain.starts if sid not in may_start},
    }
    refuse_for(
        [f"{cluster.label(sid)} {fate}" for sid, fate in unplanned.items()],
        f"At {drain.node}, the run would now stop or start guests that its plan did not name."
        " Move them away, or run again for a new plan:",
    )


def shut_down_noted(session: Session, work: NodeWork, sids: Sequence[str], timeout: float) -> None:
    """What the note names is started afterwards, so it never keeps one that others stopped."""
    if not sids:
        return
    cluster = with_live_states(session, read_cluster(session), sids)
    here = residents(cluster, work.node)
    due = [sid for sid in sids if sid in here and _meant_to_run(cluster, sid)]
    note(session, replace(work, shut_down=packed(cluster, due, work.shut_down)))
    down_already: list[str] = []
    try:
        shut_down(session, due, timeout, down_already.append)
    finally:
        if down_already:
            ours = packed(cluster, set(due) - set(down_already), work.shut_down)
            note(session, replace(work, shut_down=ours))


def not_drained(session: Session, cluster: Cluster, work: NodeWork) -> str | None:
    """Each guest is asked after, since the cluster's list may be some seconds old."""
    node = work.node
    if work.maintenance and cluster.nodes[node].status != "maintenance":
        return f"{node} is not in maintenance mode"
    unseen = []
    for sid, service in cluster.services.items():
        if service.state in MOVING and node in (service.node, service.target):
            return f"HA is moving {cluster.label(sid)} to {service.target}"
        if sid not in cluster.guests and (service.node, service.state) == (node, "started"):
            unseen.append(sid)
    left = unpacked(cluster, work.left)
    here = [g for g in cluster.guests.values() if g.node == node and g.sid not in left]
    live = (guests.read_live_guest(session.client, g) for g in here if not g.template)
    running = [sid for sid in (*residents(cluster, node), *unseen) if sid not in left] or [
        guest.sid for guest in live if guest.has_process or may_restart(guest)
    ]
    return f"still running there: {listing(map(cluster.label, running))}" if running else None


def check_sees_all(
    session: Session, cluster: Cluster, answers: Answers, node: str, reboots: bool
) -> None:
    if not (unseen := unseen_guests(cluster, answers, node)):
        return
    danger = (
        f"{node} holds {listing(unseen)}, which this API login cannot see, so a reboot could stop"
        " a running guest. Give the login VM.Audit on them (look for the role NoAccess), or move"
        " them away."
    )
    if reboots:
        raise RefusedError(danger)
    session.warn(danger)


def wait_for_probes(session: Session, policy: Policy, node: str, timeout: float) -> None:
    policy = tolerating_deletions(policy)

    def failing(cluster: Cluster) -> str | None:
        probed = {sid for probe in policy.probes for sid in select(cluster, probe.selection)}
        # One that has just been started is still listed as stopped, and would not be probed.
        idle = [sid for sid in probed if not cluster.guests[sid].running]
        results = run_probes(with_live_states(session, cluster, idle), policy)
        failures = (
            f"{cluster.label(one.sid)} fails its probe at {one.target} ({one.detail})"
            for one in results
            if not one.ok
        )
        return listing(failures, 4) or None

    if policy.probes:
        wait_for_cluster(session, f"the probes to pass before {node} is taken", failing, timeout)


def wait_for_way_back(session: Session, node: str, ids: str, timeout: float) -> None:
    """HA brings its guests back as soon as maintenance ends, and stops a container to try."""
    _wait_for_storage(session, node, ids, timeout)

    def fault(cluster: Cluster) -> str | None:
        away = any(cluster.guests[sid].node != node for sid in unpacked(cluster, ids))
        if not (away and migration_network(cluster)):
            return None
        return MigrationNetwork(read_networks(session, cluster)).fault(node)

    wait_for_cluster(session, f"{node} to be able to take a migration", fault, timeout)


def _wait_for_storage(session: Session, node: str, ids: str, timeout: float) -> None:
    def look() -> str | None:
        if not (inactive := read_inactive_storage(session.client, node)):
            return None
        cluster = read_cluster(session)
        sids = unpacked(cluster, ids)
        cluster = read_configs(session, cluster, sids)
        nodes = {**cluster.nodes, node: replace(cluster.nodes[node], inactive_storage=inactive)}
        fit = Fit(replace(cluster, nodes=nodes))
        verdict = fit.judge(sids, node, "cold", codes=frozenset({"storage-inactive"}))
        return clauses(verdict.reasons) or None

    wait_for(session, f"the storage that the guests of {node} need", look, timeout)


def _meant_to_run(cluster: Cluster, sid: str) -> bool:
    return not cluster.under_ha(sid) or cluster.resources[sid].requested == "started"
