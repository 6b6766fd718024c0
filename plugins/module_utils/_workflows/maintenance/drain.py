"""The playbook `drain`: rolling work's way out of service, after which the node stays there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..._analysis.capacity.drain import residents
from ..._analysis.capacity.lasting_drain import newly_fatal
from ..._analysis.node_commands import Answers
from ..._api import ceph
from ..._model.claims import CONFLICTS, NODE_WORK
from ..._model.cluster import Cluster
from ..._model.drained import (
    DRAIN,
    drained_nodes,
    noted_drains,
    undrain_command,
    with_drained,
    with_guests_noted,
    with_work_kept,
)
from ..._model.errors import InputError, RefusedError
from ..._model.notes import NodeWork
from ..._model.phrases import any_one_of, listing
from ..._operations.module.run_id import this_run
from ..._operations.module.run_settings import lock_timeout
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster, read_details
from ..._operations.read.waiting import wait_for_api
from ..._operations.write.claims import Rivals, claiming
from ..._operations.write.notes import held_work, update_notes
from ..._policy.values import read_node
from . import node_drain, rolling
from .identity import identify
from .node_checks import loses_quorum, refuse_unless_sound, uses_ceph
from .node_claim import claim_nodes, put_away_leftovers, work_to_claim
from .rolling import RollingOptions


def choose(session: Session, names: Sequence[str], options: RollingOptions) -> dict[str, Any]:
    """The nodes that still have to be emptied. One that is drained may be out of reach."""
    if not names:
        raise InputError("Name the nodes to take out of service in drain_nodes.")
    session.require("read", "write_options")
    Rivals(CONFLICTS[NODE_WORK]).wait(session, lock_timeout())
    cluster = read_cluster(session)
    everything = [name.casefold() for name in names] == ["all"]
    wanted = {
        read_node(n, "drain_nodes", cluster) for n in (cluster.nodes if everything else names)
    }
    if not any(node.online and name not in wanted for name, node in cluster.nodes.items()):
        raise RefusedError("drain_nodes leaves no node in service to take the guests.")
    done = {n for n in wanted & drained_nodes(cluster) if _is_empty(cluster, n)}
    if down := sorted(name for name in wanted - done if cluster.nodes[name].offline):
        raise RefusedError(f"{listing(down)} is offline. Only a node that is up can be drained.")
    put_away_leftovers(session, DRAIN)
    for node in sorted(done):
        session.say(f"{node} is drained already.")
    if done and options.noout and uses_ceph(session, cluster):
        _add_noout(session, done)
    return {"nodes": sorted(wanted - done)}


def begin(session: Session, answers: Answers, options: RollingOptions) -> dict[str, Any]:
    """Forecast the drains, then take the claim and pause the balancer in one write."""
    cluster, wanted = identify(session, answers), set(answers.nodes)
    work = work_to_claim(cluster, wanted, DRAIN)
    refuse_unless_sound(session, cluster, work)
    order = sorted(wanted, key=lambda name: (name != work.node, name))
    drains = rolling.forecast_drains(session, cluster, order, replace(options, nodes=order))
    for drain in drains:
        session.say("\n".join(drain.lines(cluster)))
    session.keep(order=order, drains=[drain.as_dict() for drain in drains])
    rolling.check_drains(session, cluster, drains)
    _warn(session, cluster, order, options)
    if fatal := newly_fatal(read_details(session, cluster, ()), drains, options.policy.failover):
        session.warn(
            f"While {listing(order)} is out of service, the loss of {any_one_of(fatal)} is not"
            " survived. After the drain, the audit says why."
        )
    claim_nodes(session, cluster, wanted, drains, DRAIN)
    if session.check_mode:
        session.say(f"Would leave {listing(order)} in maintenance mode until `undrain`.")
    return {}


def empty(
    session: Session, answers: Answers, since: int, options: RollingOptions
) -> dict[str, Any]:
    """Once nothing runs on the node, what the run owes it passes to the node's own note."""
    moved = node_drain.drain(session, answers, since, options)["moved"]
    _keep(session, options)
    return {"moved": moved}


def finish(session: Session, options: RollingOptions) -> dict[str, Any]:
    """A failed drain is undone, unless its node was out of service before or is empty by now."""
    cluster = wait_for_api(session, options.timeout)
    work = cluster.notes.get(NodeWork) or NodeWork()
    stays_out = work.emptied or work.node in noted_drains(cluster.notes)
    if work.run == this_run() and stays_out and not work.returning:
        _keep(session, options)
    return rolling.finish(session, options.timeout, options.owner)


def _keep(session: Session, options: RollingOptions) -> None:
    def change(cluster: Cluster) -> Cluster:
        work = held_work(cluster)
        shares = options.noout and any(one.noout for one in noted_drains(cluster.notes).values())
        notes = with_work_kept(cluster.notes, replace(work, noout=work.noout or shares))
        notes = with_guests_noted(replace(cluster, notes=notes), work.node)
        return replace(cluster, notes=notes.put(work.released()))

    node = held_work(update_notes(session, change).before).node
    session.say(f"{node} stays out of service until `{undrain_command(node)}`.")


def _is_empty(cluster: Cluster, node: str) -> bool:
    return cluster.nodes[node].offline or not residents(cluster, node)


def _add_noout(session: Session, nodes: set[str]) -> None:
    """A flag that somebody else has set stays theirs."""
    was_set = ceph.read_noout(session.client)

    def change(cluster: Cluster) -> Cluster:
        notes, noted = cluster.notes, noted_drains(cluster.notes)
        if not was_set or any(one.noout for one in noted.values()):
            for node in nodes & noted.keys():
                notes = with_drained(notes, node, replace(noted[node], noout=True))
        return replace(cluster, notes=notes)

    with claiming(session, Rivals(CONFLICTS[NODE_WORK]), change) as made:
        if not was_set and nodes & noted_drains(made.after.notes).keys():
            session.changed = True
            session.say(f"{'Would set' if session.check_mode else 'Setting'} Ceph's noout.")
            if not session.check_mode:
                ceph.write_noout(session.client, True)


def _warn(session: Session, cluster: Cluster, order: list[str], options: RollingOptions) -> None:
    """Of what follows if the nodes are powered off or removed."""
    out = sorted({*order, *drained_nodes(cluster)})
    if loses_quorum(session, cluster, [out]):
        session.warn(
            f"Do not power off {'all of ' if out[1:] else ''}{listing(out)}: the cluster would lose"
            " quorum, and a node with HA guests then fences itself."
        )
    for node in order:
        here = {sid for sid, guest in cluster.guests.items() if guest.node == node}
        if idle := here.difference(residents(cluster, node)):
            session.warn(
                f"Stopped guests and templates stay on {node}: {cluster.labels(idle, 32)}. Migrate"
                " those that you need before it is powered off or removed."
            )
    if uses_ceph(session, cluster):
        session.say(
            "Ceph's noout is set until `undrain`, so Ceph replaces no failed OSD on any node."
            if options.noout
            else "Ceph's noout is not touched: without it, Ceph copies the data of a node that is"
            " off to the others. drain_noout=true prevents that."
        )
