"""Proof that the inventory and the API mean the same machines."""

from __future__ import annotations

from ..._analysis.node_commands import MEMBERS, Answers, identity_fault, refuse_before_nine
from ..._model.cluster import Cluster
from ..._model.errors import refuse_for
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster

_HEADLINE = "A host is not what it should be, so nothing was changed:"


def identify(session: Session, answers: Answers) -> Cluster:
    """Each host must be the node that it stands for, in a cluster that runs 9.x."""
    cluster = read_cluster(session, "health")
    refuse_before_nine(cluster)
    _refuse_faults(cluster, answers, answers.nodes)
    return cluster


def refuse_strangers(session: Session, answers: Answers) -> None:
    """For a window, where a node that cannot answer may be the very thing to mend."""
    if answering := [node for node in answers.nodes if not answers.of(node, MEMBERS).code]:
        _refuse_faults(read_cluster(session), answers, answering)


def _refuse_faults(cluster: Cluster, answers: Answers, nodes: list[str]) -> None:
    faults = (identity_fault(cluster, node, answers.of(node, MEMBERS)) for node in nodes)
    refuse_for(list(filter(None, faults)), _HEADLINE)
