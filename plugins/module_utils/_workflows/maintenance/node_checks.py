"""Whether the cluster can spare a node: its health, its votes and its Ceph."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..._analysis.capacity.quorum import keeps_quorum
from ..._analysis.safeguards.readiness import reasons_against_rolling
from ..._api import ceph, details
from ..._model.cluster import Cluster
from ..._model.drained import drained_nodes
from ..._model.errors import RefusedError, refuse_for
from ..._model.notes import NodeWork
from ..._model.phrases import listing
from ..._operations.module.session import Session
from ..._operations.read.waiting import WaitTimeout, wait_for

CEPH_PATIENCE = 30  # seconds; the monitors are silent while they elect a leader


def uses_ceph(session: Session, cluster: Cluster) -> bool:
    """A drained node that is powered off cannot be asked."""
    off = {name for name in drained_nodes(cluster) if cluster.nodes[name].offline}
    return ceph.has_ceph(session.client, [name for name in cluster.nodes if name not in off])


def refuse_unless_sound(session: Session, cluster: Cluster, work: NodeWork) -> None:
    headline = "No node may be taken out of service:"
    refuse_for(reasons_against_rolling(cluster, work.node), headline)
    warnings: list[str] = []

    def look() -> None:
        if uses_ceph(session, cluster):
            warnings[:] = ceph.read_warnings(session.client)

    try:
        wait_for(session, "Ceph to answer", look, CEPH_PATIENCE)
    except WaitTimeout as error:
        raise RefusedError(f"{error.state}.") from error
    remedy = "Repair it, or mute a warning that you accept with `ceph health mute`."
    refuse_for([f"Ceph is not healthy: {warning}. {remedy}" for warning in warnings], headline)


def loses_quorum(
    session: Session, cluster: Cluster, losses: Iterable[Sequence[str]]
) -> list[Sequence[str]]:
    """Those of the sets of nodes that the cluster cannot do without."""
    votes = details.read_corosync(session.client)
    nodes = {name: replace(node, corosync=votes.get(name)) for name, node in cluster.nodes.items()}
    return [lost for lost in losses if not keeps_quorum(replace(cluster, nodes=nodes), lost)]


def check_quorum(session: Session, cluster: Cluster, order: Sequence[str], reboots: bool) -> None:
    if len(cluster.nodes) == 1:
        return
    drained = sorted(drained_nodes(cluster))
    if vital := [lost[0] for lost in loses_quorum(session, cluster, ([name] for name in order))]:
        off = listing(name for name in drained if cluster.nodes[name].offline)
        remedy = f"Power {off} on." if off else "Add a QDevice or a third node."
        danger = (
            f"Without {' or '.join(vital)} the cluster loses quorum, and a node with HA guests"
            f" then fences itself. {remedy}"
        )
        if reboots:
            raise RefusedError(danger)
        session.warn(f"Your tasks must not reboot or cut off a node. {danger}")
    elif drained and loses_quorum(session, cluster, ([name, *drained] for name in order)):
        session.warn(f"Keep {listing(drained)} powered on: quorum needs it while a node is down.")
