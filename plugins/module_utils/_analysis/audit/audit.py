"""The audit: a verdict and findings for a cluster, as if a policy were applied."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..._model.cluster import Cluster
from ..._model.config import Rule
from ..._model.drained import with_shutdowns_kept
from ..._model.errors import RefusedError
from ..._model.scheduler.forecast import Forecast
from ..._policy.desired import desired_state
from ..._policy.document import QDEVICE, Policy
from ..capacity.drain_time import evacuation_basis
from ..capacity.failover import Loss
from ..placement.confinement import confinements, with_confining_rules
from ..placement.memory import memory_basis
from ..placement.mobility import Mobilities
from .accept import waived
from .checks.balancer import balancer_findings
from .checks.balancer_scope import reach_findings
from .checks.corosync import corosync_findings
from .checks.facilities import facility_findings
from .checks.fencing import fencing_findings
from .checks.guests import guest_findings
from .checks.health import health_findings
from .checks.imbalance import imbalance_findings
from .checks.losses import loss_findings
from .checks.pairs import pair_findings
from .checks.peak import peak_findings
from .checks.placement import placement_findings
from .checks.rules import rule_findings
from .checks.shutdown import shutdown_findings
from .checks.zone_pairs import zone_pair_findings
from .checks.zones import zone_findings
from .context import AuditContext
from .finding import QUESTION_OF, SEVERITIES, Finding

_CHECKS = (
    shutdown_findings,
    fencing_findings,
    guest_findings,
    facility_findings,
    loss_findings,
    peak_findings,
    imbalance_findings,
    rule_findings,
    placement_findings,
    pair_findings,
    zone_pair_findings,
    balancer_findings,
    reach_findings,
)
_POSITION = {name: position for position, name in enumerate(QUESTION_OF)}


@dataclass(frozen=True)
class Audit:
    cluster: Cluster  # with the policy applied
    findings: Sequence[Finding]  # gravest first
    failover: Mapping[str, Loss]
    forecast: Forecast | None  # what the balancer does next; None when a load is unknown
    mobility: Mobilities
    basis: str  # what the failover figures assume
    confining: Sequence[Rule] = ()  # what `apply` and `rollout` add to the policy's rules

    @property
    def blockers(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.blocks]

    @property
    def ready(self) -> bool:
        return not self.blockers

    @property
    def verdict(self) -> Literal["ready", "incomplete", "not-ready"]:
        if not self.ready:
            return "not-ready"
        return (
            "incomplete"
            if any(one.effective_severity == "unknown" for one in self.findings)
            else "ready"
        )

    def as_dict(self) -> dict[str, Any]:
        counts = Counter(finding.effective_severity for finding in self.findings)
        return {
            "ready": self.ready,
            "verdict": self.verdict,
            "counts": {severity: counts[severity] for severity in SEVERITIES},
            "findings": [finding.as_dict() for finding in self.findings],
            "failover": {node: loss.as_dict() for node, loss in self.failover.items()},
            "confining_rules": [
                {"name": rule.name, "resources": sorted(rule.resources), "nodes": list(rule.nodes)}
                for rule in self.confining
            ],
            "basis": self.basis,
            "unread": dict(self.cluster.unread),
        }


def audit(
    cluster: Cluster,
    policy: Policy | None = None,
    *,
    applied: bool = False,
    before: Cluster | None = None,
) -> Audit:
    """With `applied`, the cluster holds the policy already, and `before` is the one without."""
    wanted = cluster
    confining: list[Rule] = []
    if policy and not applied:
        wanted = with_shutdowns_kept(cluster, desired_state(cluster, policy))
        # Where they do not fit, the findings say what is in the way.
        with suppress(RefusedError):
            wanted, confining = with_confining_rules(cluster, wanted, confinements(cluster, wanted))
    policy = policy or Policy()
    context = AuditContext(before or (_as_managed(cluster) if applied else cluster), wanted, policy)
    qdevice_declared = any(QDEVICE in nodes for nodes in policy.zones.values())
    findings = [
        *health_findings(context.before, qdevice_declared=qdevice_declared),
        *corosync_findings(wanted),
        *(finding for check in _CHECKS for finding in check(context)),
        *zone_findings(wanted, policy),
    ]
    return Audit(
        wanted,
        _gravest_first(waived(findings, policy, wanted)),
        context.losses,
        context.balancing,
        context.mobility,
        f"{memory_basis(policy.failover)} {evacuation_basis(wanted)}",
        confining,
    )


def _as_managed(cluster: Cluster) -> Cluster:
    """Without the resources that exist only in the policy: the manager cannot have seen them."""
    if cluster.manager is None:
        return cluster
    seen = cluster.manager.services
    return replace(cluster, resources={s: one for s, one in cluster.resources.items() if s in seen})


def _gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(
        findings, key=lambda one: (SEVERITIES.index(one.effective_severity), _POSITION[one.id])
    )
