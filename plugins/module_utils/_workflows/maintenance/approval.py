"""The plan of rolling work: left in check mode, and held against each node of a bound run."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._analysis.approval import differences, impacts
from ..._analysis.approval.plan import ROLLING, ROLLOUT, UPGRADE, ChangePlan
from ..._analysis.approval.progress import nodes_left, with_node_done
from ..._analysis.capacity.drain import Drain
from ..._analysis.node_commands import SIMULATE_UPGRADE, Answers, pending_packages
from ..._analysis.report.change.document import Status
from ..._analysis.report.change.kinds import of_node_work
from ..._model.cluster import Cluster
from ..._model.drained import DRAIN
from ..._operations.files.output import OUTPUT_SPEC
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster
from ..._operations.read.lists import read_versions
from ..._operations.write.notes import update_notes
from ..approval import APPROVAL_SPEC, Approval, save_plan
from ..change_report import invocation, report_change
from .change_report import report_begun

Packages = Mapping[str, Mapping[str, str]]  # by node; package: version
DRILL = "drill"  # its drain is held against the rollout's plan when the drills begin


def node_plan_spec(playbook: str) -> dict[str, dict[str, Any]]:
    kinds = {"type": "str", "choices": [ROLLING, UPGRADE, ROLLOUT, DRILL], "default": playbook}
    return {"playbook": kinds, **APPROVAL_SPEC, **OUTPUT_SPEC}


class NodePlan:
    """In a run that is neither bound nor in check mode, none of this does anything."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._kind = session.params["playbook"]
        unbound = self._kind in (DRILL, DRAIN)
        self._approval = None if unbound else Approval.given(session, self._kind)

    def check_cluster(self, cluster: Cluster) -> None:
        if self._approval:
            self._approval.check_cluster(cluster)

    def nodes_left(self, cluster: Cluster, nodes: Iterable[str]) -> list[str]:
        if not self._approval:
            return list(nodes)
        self.check_cluster(cluster)
        plan = self._approval.plan
        left = nodes_left(cluster, plan.id, nodes)
        for node in sorted(set(nodes).difference(left)):
            self._session.say(f"{node} is done already under plan {plan.id}.")
        return left

    def check_upgrade(self, cluster: Cluster, packages: Packages) -> None:
        """`packages` has the nodes that need work. With none, there is no later step to plan in."""
        if approval := self._approval:
            extra = (differences.in_packages(approval.plan, *pair) for pair in packages.items())
            age = approval.in_age() if packages else ()
            approval.refuse(age, differences.in_nodes(approval.plan, packages), *extra)
        elif self._session.check_mode and not packages:
            self._save(cluster, ChangePlan(UPGRADE, packages={}), ())

    def check_run(self, cluster: Cluster, drains: Sequence[Drain], reboot: str) -> None:
        if approval := self._approval:
            approval.announce()
            nodes = [drain.node for drain in drains]
            approval.refuse(
                approval.in_age(),
                differences.in_nodes(approval.plan, nodes),
                differences.in_reboots(approval.plan, reboot),
                differences.in_tasks(approval.plan, self._tasks()),
                approval.in_impacts(cluster, list(impacts.of_drains(cluster, drains))),
            )

    def save(self, cluster: Cluster, drains: Sequence[Drain], reboot: str) -> None:
        if self._kind in (ROLLING, UPGRADE, ROLLOUT):
            draft = ChangePlan(
                ROLLING if self._kind == ROLLING else UPGRADE,
                impacts=list(impacts.of_drains(cluster, drains)),
                nodes=[drain.node for drain in drains],
                reboot=reboot,
                tasks=self._tasks() if self._kind == ROLLING else None,
                packages=self._session.params["packages"] if self._kind != ROLLING else None,
            )
            self._save(cluster, draft, drains)

    def check_drain(self, cluster: Cluster, drain: Drain) -> None:
        """Hours may have passed since the run began."""
        if approval := self._approval:
            approval.refuse(
                differences.in_nodes(approval.plan, [drain.node]),
                differences.in_tasks(approval.plan, self._tasks()),
                approval.in_impacts(cluster, list(impacts.of_drains(cluster, [drain]))),
            )

    def package_commands(self) -> list[str]:
        """A node refreshes its package lists every night, so it is asked again at its turn."""
        fixed = self._approval and self._approval.plan.packages is not None
        return [SIMULATE_UPGRADE] if fixed else []

    def check_packages(self, answers: Answers, node: str) -> None:
        if self._approval and self.package_commands():
            version = read_versions(self._session, read_cluster(self._session)).nodes[node].version
            pending = pending_packages(answers, node, version)
            self._approval.refuse(differences.in_packages(self._approval.plan, node, pending))

    def note_done(self, node: str) -> None:
        if approval := self._approval:
            update_notes(self._session, lambda now: with_node_done(now, approval.plan.id, node))

    def _save(self, cluster: Cluster, draft: ChangePlan, drains: Sequence[Drain]) -> None:
        session, approval = self._session, self._approval
        status: Status = "planned" if session.check_mode else "under way"
        change = of_node_work(cluster, draft, drains, status, invocation(session))
        change = replace(change, plan_id=approval.plan.id if approval else None)
        if not session.check_mode:
            report_begun(session, cluster, change, draft.nodes)
        elif approval:
            report_change(session, cluster, change)
        elif self._kind != ROLLOUT:
            save_plan(session, cluster, draft, change)

    def _tasks(self) -> dict[str, str]:
        if not (given := self._session.params.get("tasks")):
            return {}
        path = Path(given)
        # Git may check the same file out with other line ends.
        content = path.read_bytes().replace(b"\r\n", b"\n")
        return {"name": path.name, "sha256": hashlib.sha256(content).hexdigest()}
