"""The playbook `undrain`: a drained node's note becomes rolling work's way back into service."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..._analysis.node_commands import Answers
from ..._analysis.placement.memory import MemoryBudget
from ..._analysis.safeguards.readiness import reasons_against_return
from ..._api import ceph
from ..._model.claims import CONFLICTS, NODE_WORK
from ..._model.cluster import Cluster
from ..._model.drained import (
    DRAIN,
    UNDRAIN,
    DrainedNode,
    noted_drains,
    with_work_kept,
    without_drained,
)
from ..._model.errors import InputError, RefusedError, refuse_for
from ..._model.id_ranges import unpack_ids
from ..._model.notes import RECOVER, NodeWork, Pause, maintenance_command
from ..._model.phrases import gibibytes, listing
from ..._operations.module.run_id import this_run
from ..._operations.module.run_settings import lock_timeout
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster, read_details
from ..._operations.read.waiting import wait_until_steady
from ..._operations.write.claims import Rivals, claiming
from ..._operations.write.notes import packed, unpacked, update_notes
from ..._operations.write.pause import with_pause
from ..._policy.document import Policy
from ..._policy.never_shutdown import never_shutdown
from ..._policy.values import read_node
from .identity import identify
from .node_checks import uses_ceph
from .node_claim import put_away_leftovers, refuse_if_claimed
from .node_guests import wait_for_way_back
from .node_return import wait_for_ceph
from .rolling import RollingOptions


def choose(session: Session, names: Sequence[str], options: RollingOptions) -> dict[str, Any]:
    """The nodes to bring back, the last drained first. One that has been removed needs no shell."""
    session.require("read", "write_options")
    Rivals(CONFLICTS[NODE_WORK]).wait(session, lock_timeout())
    cluster = read_cluster(session, "health")
    owed, in_hand = _owed(cluster), (cluster.notes.get(NodeWork) or NodeWork()).node
    wanted = _wanted(cluster, names, owed)
    for node in sorted(wanted - owed.keys()):
        if cluster.nodes[node].status == "maintenance":
            raise RefusedError(
                f"{node} is in maintenance, but our notes have no drain of it. If a playbook left"
                f" it so, run `{RECOVER}`; otherwise `{maintenance_command('disable', node)}`."
            )
        session.say(f"{node} is not drained.")
    due = wanted & owed.keys()
    order = sorted(due & cluster.nodes.keys(), key=lambda n: (n != in_hand, -owed[n].since, n))
    for node in order:
        _check(session, cluster, node, owed[node], options.policy)
    put_away_leftovers(session, UNDRAIN)
    for node in sorted(due - cluster.nodes.keys()):
        _forget_removed(session, node)
    session.changed |= bool(order) and session.check_mode
    return {"nodes": order}


def release(session: Session, answers: Answers, options: RollingOptions) -> dict[str, Any]:
    """Until the claim is made, a failure leaves the node drained as it was."""
    cluster = identify(session, answers)
    [node] = answers.nodes

    def absent(now: Cluster) -> list[str]:
        return [f"{node} is offline"] if now.nodes[node].offline else []

    # Another node may be down, and then this one is needed all the more.
    wait_until_steady(session, options.timeout, cluster.nodes, absent)
    whole = not any(one.offline for one in cluster.nodes.values())
    if whole and _lifts_noout(cluster, node):
        wait_for_ceph(session, options.timeout)
    if drained := _owed(cluster).get(node):
        wait_for_way_back(session, node, drained.residents, options.timeout)
    cluster = read_cluster(session, "health")
    refuse_for(reasons_against_return(cluster), f"{node} stays drained:")

    def claimed(now: Cluster) -> Cluster:
        refuse_if_claimed(now)
        earlier, owed = now.notes.get(NodeWork), _owed(now).get(node)
        if earlier and earlier.node not in ("", node):
            raise RefusedError(
                f"An earlier run did not finish with {earlier.node}. Run `{RECOVER}` first."
            )
        if owed is None or now.disarmed:
            raise RefusedError(f"Another run has changed HA or {node} meanwhile. Run this again.")
        work = NodeWork(
            UNDRAIN,
            this_run(),
            cluster.time or 0,
            node=node,
            residents=owed.residents,
            shut_down=packed(now, _to_start(now, node, owed)),
            migrated=packed(now, _to_migrate(now, node, owed)),
            maintenance=True,
            noout=_lifts_noout(now, node),
            returning=True,
        )
        now = with_pause(now, Pause(UNDRAIN, work.run, work.since))
        return replace(now, notes=without_drained(now.notes, node).put(work))

    with claiming(session, Rivals(CONFLICTS[NODE_WORK]), claimed):
        return {"commands": [maintenance_command("disable", node)]}


def _owed(cluster: Cluster) -> dict[str, DrainedNode]:
    """Also to the node of a drain or an undrain that was cut short."""
    notes, work = cluster.notes, cluster.notes.get(NodeWork)
    if work and work.node in cluster.nodes and work.owner in (DRAIN, UNDRAIN):
        notes = with_work_kept(notes, work)
    return noted_drains(notes)


def _wanted(cluster: Cluster, names: Sequence[str], owed: dict[str, DrainedNode]) -> set[str]:
    if not names:
        raise InputError(
            "Name the nodes to bring back in drain_nodes, or write `all`. Drained now:"
            f" {listing(sorted(owed), 32) or 'none'}."
        )
    if [name.casefold() for name in names] == ["all"]:
        return set(owed)
    removed = {node.casefold(): node for node in owed if node not in cluster.nodes}
    return {
        removed.get(name.partition(".")[0].casefold()) or read_node(name, "drain_nodes", cluster)
        for name in names
    }


def _lifts_noout(cluster: Cluster, node: str) -> bool:
    return [name for name, one in _owed(cluster).items() if one.noout] == [node]


def _to_start(cluster: Cluster, node: str, owed: DrainedNode) -> list[str]:
    """One that is elsewhere by now is in somebody else's hands."""
    return [sid for sid in unpacked(cluster, owed.shut_down) if cluster.guests[sid].node == node]


def _returned_by_ha(cluster: Cluster, node: str) -> set[str]:
    remembered = {sid for sid, one in cluster.services.items() if one.maintenance_node == node}
    return remembered & cluster.guests.keys()


def _to_migrate(cluster: Cluster, node: str, owed: DrainedNode) -> set[str]:
    """HA remembers only a guest's last drain, so later work on its new node makes it forget."""
    guests = (cluster.guests[sid] for sid in unpacked(cluster, owed.residents))
    vms = {guest.sid for guest in guests if guest.running and not guest.is_container}
    forgotten = vms - _returned_by_ha(cluster, node) - set(unpacked(cluster, owed.shut_down))
    return forgotten.union(unpacked(cluster, owed.migrated))


def _check(
    session: Session, cluster: Cluster, node: str, owed: DrainedNode, policy: Policy
) -> None:
    """Say what comes back, and refuse what would do harm. HA returns guests without a look."""
    if cluster.nodes[node].offline:
        raise RefusedError(f"{node} is offline, so it stays drained. Power it on first.")
    refuse_for(reasons_against_return(cluster), f"{node} stays drained:")
    by_us = {sid for sid in _to_migrate(cluster, node, owed) if cluster.guests[sid].node != node}
    coming = [cluster.guests[sid] for sid in sorted(by_us | _returned_by_ha(cluster, node))]
    running = [guest for guest in coming if guest.running and guest.node != node]
    containers = {guest.sid for guest in running if guest.is_container}
    if protected := containers and containers & never_shutdown(cluster, policy):
        raise RefusedError(
            f"{cluster.labels(protected)} would restart on the way back to {node}, which the"
            " policy's never_shutdown forbids. Leave it out of that list for this run."
        )
    budget = MemoryBudget(read_details(session, cluster, ()), policy.failover)
    if (use := budget.with_guests(node, (), running)) and use.needed > use.total:
        raise RefusedError(
            f"The guests that would return to {node} need {gibibytes(use.needed)}, and it has"
            f" {gibibytes(use.total)}. Give it more memory, or stop some of"
            f" {cluster.labels((guest.sid for guest in running), 32)} first."
        )
    starting = _to_start(cluster, node, owed)
    if any(not cluster.under_ha(sid) for sid in by_us):
        session.require("migrate")
    if any(map(cluster.under_ha, [*by_us, *starting])):
        session.require("write_ha")
    if starting:
        session.require("power")
    lines = [f"{node} {'would leave' if session.check_mode else 'leaves'} maintenance mode"]
    for guest in coming:
        restart = " (a container: it restarts)" if guest.sid in containers else ""
        lines.append(f"  {guest.label} returns from {guest.node}{restart}")
    lines += [f"  {cluster.label(sid)} is started" for sid in starting]
    lines += ["  Ceph's noout is lifted"] if _lifts_noout(cluster, node) else []
    session.say("\n".join(lines))
    _warn_of_stopped(session, cluster, node, owed)


def _warn_of_stopped(session: Session, cluster: Cluster, node: str, owed: DrainedNode) -> None:
    guests = (cluster.guests[sid] for sid in unpacked(cluster, owed.shut_down))
    if moved := [guest.sid for guest in guests if guest.node != node and not guest.running]:
        session.warn(
            f"The drain shut down {cluster.labels(moved, 32)}, which somebody has moved off {node}"
            " since. It is not started."
        )


def _forget_removed(session: Session, node: str) -> None:
    with claiming(session, Rivals(CONFLICTS[NODE_WORK])) as made:
        cluster = made.after
        owed = noted_drains(cluster.notes).get(node, DrainedNode())
        lifts = _lifts_noout(cluster, node) and uses_ceph(session, cluster)
        if lifts and not session.check_mode:
            ceph.write_noout(session.client, False)
        update_notes(session, lambda now: replace(now, notes=without_drained(now.notes, node)))
    what = "its note and Ceph's noout" if lifts else "its note"
    verb = "Would remove" if session.check_mode else "Removed"
    session.say(
        f"{node} is no longer in the cluster. {verb} {what}. HA remembers its maintenance mode: if"
        f" a new node gets that name, run `{maintenance_command('disable', node)}`."
    )
    _warn_of_stopped(session, cluster, node, owed)
    known = {guest.vmid for guest in cluster.guests.values()}
    if lost := sorted(set(unpack_ids(owed.shut_down)) - known):
        session.warn(
            f"The drain shut down the guests {listing(map(str, lost), 32)}. Unless you deleted"
            f" them, their configuration is still in /etc/pve/nodes/{node}."
        )
