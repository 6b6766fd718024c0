"""Which nodes an upgrade has to take out of service. One that is current is left in peace."""

from __future__ import annotations

from typing import Any

from ..._analysis.node_commands import (
    REBOOT_CHECKS,
    REFRESH,
    SIMULATE_UPGRADE,
    Answers,
    pending_packages,
    reboot_reason,
)
from ..._analysis.package_install import AUDIT, check_packages_whole
from ..._model.cluster import BALANCER_RELEASE
from ..._model.errors import EvenkeelError
from ..._model.notes import NodeWork
from ..._model.phrases import count, dotted, listing
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster
from ..._operations.read.lists import read_versions
from ..._policy.values import read_node
from .approval import NodePlan
from .node_return import warn_of_old_daemons


def upgrade_commands(session: Session) -> list[str]:
    """The commands whose answers `choose_nodes` needs."""
    return [*([] if session.check_mode else [REFRESH]), AUDIT, SIMULATE_UPGRADE, *REBOOT_CHECKS]


def choose_nodes(session: Session, answers: Answers) -> dict[str, Any]:
    cluster = read_versions(session, read_cluster(session))
    work = cluster.notes.get(NodeWork)
    plan, due = NodePlan(session), {}
    for node in plan.nodes_left(cluster, answers.nodes):
        if not session.check_mode:
            answers.text(node, REFRESH)
        check_packages_whole(answers, node)
        packages = pending_packages(answers, node, cluster.nodes[node].version)
        reasons = [
            f"{count(len(packages), 'package')} to install" if packages else None,
            reboot_reason(answers, node),
            "an earlier run has it out of service" if work and work.node == node else None,
        ]
        session.say(f"{node}: {'; '.join(filter(None, reasons)) or 'up to date'}")
        if any(reasons):
            due[node] = packages
    warn_of_old_daemons(session, [node for node in answers.nodes if node not in due])
    plan.check_upgrade(cluster, due)
    return {"nodes": list(due), "packages": due}


def confirm_versions(session: Session, nodes: list[str]) -> dict[str, Any]:
    cluster = read_versions(session, read_cluster(session))
    found = {n: cluster.nodes[read_node(n, "nodes", cluster)].version or () for n in nodes}
    versions = {node: dotted(version) for node, version in found.items()}
    runs = [f"{node} runs {version or 'an unknown version'}" for node, version in versions.items()]
    if any(version < BALANCER_RELEASE for version in found.values()):
        raise EvenkeelError(
            f"The upgrade did not reach 9.2 everywhere: {listing(runs, 32)}. Look for held packages"
            " with `apt-mark showhold`.",
            versions=versions,
        )
    session.say(f"{listing(runs, 32)}.")
    return {"versions": versions, "old_ceph_daemons": warn_of_old_daemons(session, cluster.nodes)}
