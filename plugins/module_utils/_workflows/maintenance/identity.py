"""Proof that the inventory and the API mean the same machines."""

from __future__ import annotations

from collections.abc import Sequence

from ..._analysis.node_commands import MEMBERS, Answers, identity_fault, refuse_before_nine
from ..._api.config import read_options
from ..._model.cluster import Cluster, Row
from ..._model.drained import drained_nodes, noted_drains, undrain_command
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


def answers_in_service(session: Session, results: Sequence[Row]) -> Answers:
    """Rolling work passes a drained node by: it may be off, and its return is for `undrain`."""
    any_noted = noted_drains(read_options(session.client).notes)
    answers = Answers(results, drained_nodes(read_cluster(session)) if any_noted else ())
    for node in sorted(answers.left_out):
        session.warn(f"{node} is left out: it is drained until `{undrain_command(node)}`.")
    return answers


def refuse_strangers(session: Session, answers: Answers) -> None:
    """For a window, where a node that cannot answer may be the very thing to repair."""
    if answering := [node for node in answers.nodes if not answers.of(node, MEMBERS).code]:
        _refuse_faults(read_cluster(session), answers, answering)


def _refuse_faults(cluster: Cluster, answers: Answers, nodes: list[str]) -> None:
    faults = (identity_fault(cluster, node, answers.of(node, MEMBERS)) for node in nodes)
    refuse_for(list(filter(None, faults)), _HEADLINE)
