"""What must hold before the rollout goes on. Each refusal says what to do."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..._model.cluster import BUSY, Cluster, Service
from ..._model.errors import RefusedError
from ..._model.notes import FULL_SCOPE, RECOVER, NodeWork, Pause, Rollout, Window
from ..._model.phrases import listing
from ..._model.scheduler.forecast import forecast
from ..._policy.document import Policy
from ..._policy.unmet import missing_rules
from ..audit.accept import waived
from ..audit.checks.health import health_findings
from ..audit.checks.placement import placement_findings
from ..audit.checks.rules import rule_findings
from ..audit.context import AuditContext
from ..audit.finding import Finding
from ..history.indicators import Indicators
from ..history.rate import HOUR, RateLimit
from ..safeguards.pins import unpinned

_MOST_CATCHING_UP = 300  # at most about one a minute, so this covers five hours
TOO_OLD = "version-too-old"
_NEVER_WAIVED = (TOO_OLD, "no-quorum")  # no step could work


def health_faults(cluster: Cluster, policy: Policy) -> list[Finding]:
    """What could not be read is not a pass. Nor is what is observed with a node drained."""
    return [
        finding
        for finding in waived(health_findings(cluster), policy, cluster)
        if (finding.severity in ("blocker", "unknown") or finding.id == "node-drained")
        and (finding.accepted is None or finding.id in _NEVER_WAIVED)
    ]


def check_health(cluster: Cluster, policy: Policy) -> None:
    _refuse("HA is not healthy.", health_faults(cluster, policy))


def check_audit(findings: Iterable[Finding]) -> None:
    _refuse(
        "The audit has blockers. Fix each, or list it under `accept` in the policy.",
        [finding for finding in findings if finding.blocks],
    )


def rule_faults(cluster: Cluster, policy: Policy) -> list[Finding]:
    """Of a cluster that should hold the policy already."""
    context = AuditContext(cluster, cluster, policy)
    findings = [*rule_findings(context), *placement_findings(context)]
    return [
        finding
        for finding in waived(findings, policy, cluster)
        if finding.id in ("rule-ignored", "rule-violated", "rule-disabled")
        and finding.effective_severity != "info"
    ]


def check_rules_hold(cluster: Cluster, policy: Policy) -> None:
    _refuse("Not every rule is in force and obeyed.", rule_faults(cluster, policy))
    if missing := missing_rules(cluster, policy):
        raise RefusedError(
            f"The policy declares {listing(missing)}, which the cluster lacks or has disabled."
            " Run `ansible-playbook evenkeel.pve.apply`, and then the rollout again."
        )


def check_nobody_else_at_work(cluster: Cluster) -> None:
    """The end of a pause switches the balancer on, which is safe only once we have done so."""
    check_no_maintenance(cluster)
    note, pause = cluster.notes.get(Rollout), cluster.notes.get(Pause)
    if pause and not (note and note.balancer_on):
        raise at_work(pause.owner)


def check_no_maintenance(cluster: Cluster, meanwhile: str = "") -> None:
    if other := cluster.notes.get(Window) or cluster.notes.get(NodeWork):
        raise at_work(other.owner, meanwhile)


def at_work(owner: str, meanwhile: str = "") -> RefusedError:
    return RefusedError(
        f"The cluster's notes say that {owner} is at work. Run again when it has ended; if it was"
        f" interrupted, run `{RECOVER}` first. {meanwhile}".rstrip()
    )


def in_transit(cluster: Cluster, sids: Collection[str]) -> str | None:
    """What HA has begun to do to these guests, and not finished."""
    services = cluster.services
    busy = [
        f"{cluster.label(sid)} is in state {service.state}"
        for sid, service in services.items()
        if sid in sids and (service.state in BUSY or _starting(cluster, service))
    ]
    return listing(busy, 4) or None


def check_only_in_scope(cluster: Cluster, scope: Collection[str]) -> None:
    if loose := unpinned(cluster).difference(scope):
        raise RefusedError(
            f"Somebody has just enrolled or unpinned {cluster.labels(loose)}, outside the"
            " rollout's scope. Run the rollout again; it will pin them."
        )


def rate_limit(policy: Policy, note: Rollout, observation: int) -> RateLimit:
    """At full scope, for each hour. For the pilot, for each stretch as long as its observation."""
    if note.step == FULL_SCOPE:
        return RateLimit(policy.rollout.most_per_hour, HOUR, note.catching_up)
    return RateLimit(policy.rollout.most_per_hour, max(HOUR, observation))


def catching_up(released: Cluster) -> int:
    """How many guests the balancer will move to even out what built up without it."""
    picks = forecast(released, max_moves=_MOST_CATCHING_UP).migrations
    return len({sid for pick in picks for sid in (pick.sid, *pick.partners)})


def breaches(
    cluster: Cluster, seen: Indicators, limit: RateLimit, pilot: Collection[str] | None
) -> list[str]:
    """What is known to have gone wrong. An unread journal is judged apart."""
    found = seen.known_breaches(limit)
    moved = {move.sid for move in seen.balancer_moves}
    if pilot is not None and (strays := moved.difference(pilot)):
        found.append(f"The balancer moved {cluster.labels(strays)}, outside the pilot.")
    return found


def _starting(cluster: Cluster, service: Service) -> bool:
    node = cluster.nodes.get(service.node)
    return service.state == "started" and not service.running and bool(node and node.online)


def _refuse(headline: str, findings: Collection[Finding]) -> None:
    if findings:
        lines = [f"- {f.id}: {f.message} {f.as_dict()['remedy']}" for f in findings]
        raise RefusedError(
            "\n".join([headline, *lines]), findings=[finding.as_dict() for finding in findings]
        )
