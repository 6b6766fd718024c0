"""What monitoring is told about a cluster: as it is, not as its policy would leave it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._model.claims import NODE_WORK, WINDOW, listed_claims
from ..._model.clock import on_cluster_clock
from ..._model.cluster import Cluster
from ..._model.drained import DRAIN, noted_drains
from ..._model.load import cluster_imbalance
from ..._model.notes import Claim, NodeWork, Pause, Stop, Window
from ..._policy.document import Policy
from ..._policy.plan import check_feasible, plan_writes
from ..._policy.quiet_hours import is_quiet
from ..._policy.unmet import left_to_a_person
from ..audit.audit import Audit
from ..audit.finding import Finding
from ..audit.replica_schedule import overdue_seconds
from ..capacity.accepted_loss import CANNOT_START
from ..capacity.failover import Loss
from ..history.indicators import Indicators
from ..history.rate import HOUR
from ..placement.facilities import Facilities
from ..safeguards.apply import plan_apply
from .prometheus import Sample

# The findings that say why a guest would not run again after a failover.
_KEEP_A_GUEST_DOWN = ("failover-stranded", *CANNOT_START)


def state_samples(cluster: Cluster, policy: Policy, now: int) -> Iterator[Sample]:
    imbalance = cluster_imbalance(cluster)
    yield Sample("imbalance_ratio", None if imbalance is None else round(imbalance / 100, 6))
    yield Sample("ha_armed", None if cluster.manager is None else not cluster.disarmed)
    yield Sample("balancer_enabled", cluster.crs.balancing)
    yield Sample("emergency_stop", cluster.notes.get(Stop) is not None)
    if on_cluster_clock(cluster, now):
        yield Sample("quiet_time", is_quiet(policy.quiet_hours, now, cluster))
    yield from _claims(cluster, now)
    yield from _replicas(cluster, now)
    yield from (Sample("unread", 1, {"part": part}) for part in cluster.unread)


def audit_samples(found: Audit) -> Iterator[Sample]:
    for node, loss in found.failover.items():
        yield Sample("node_loss_survived", loss.survived, {"node": node})
        if loss.survived is False and _is_accepted(loss, found.findings):
            yield Sample("node_loss_accepted", 1, {"node": node})
    counts = Counter((one.id, one.effective_severity) for one in found.findings)
    for (name, severity), number in counts.items():
        yield Sample("findings", number, {"id": name, "severity": severity})


def move_samples(seen: Indicators) -> Iterator[Sample]:
    """`seen` reaches further back than an hour: a bounce is known by the move before it."""
    succeeded = [move for move in seen.balancer_moves if move.ok]
    for result, moves in (("ok", succeeded), ("failed", seen.faults), ("bounced", seen.bounces)):
        number = sum(move.started >= seen.until - HOUR for move in moves)
        yield Sample("balancer_moves_last_hour", number, {"result": result})


def drift_count(cluster: Cluster, policy: Policy, prune: bool) -> int:
    """The length of `apply`'s `drift`, for a cluster that was read with its details."""
    plan = plan_apply(cluster, policy, lambda have, _sids: have, prune=prune, balancer_on=False)
    check_feasible(cluster, plan.want)
    held = sum(one.drift for one in plan.held) + len(list(left_to_a_person(plan.want, policy)))
    return len(plan_writes(cluster, plan.want)) + held


def _is_accepted(loss: Loss, findings: Sequence[Finding]) -> bool:
    def waived(*names: str) -> set[str]:
        chosen = (one for one in findings if one.id in names and one.accepted is not None)
        return {subject for one in chosen for subject in (one.id, *one.subjects)}

    return (
        (loss.quorum is not False or "too-few-nodes" in waived("too-few-nodes"))
        and (not loss.overfull or loss.node in waived("failover-memory"))
        and {*loss.stranded, *loss.refused} <= waived(*_KEEP_A_GUEST_DOWN)
    )


def _claims(cluster: Cluster, now: int) -> Iterator[Sample]:
    notes = cluster.notes
    work, drains = notes.get(NodeWork), noted_drains(notes)
    noted = ((WINDOW, notes.get(Window)), (Pause.KEY, notes.get(Pause)), (NODE_WORK, work))
    claims: list[tuple[str, Claim]] = [
        *((kind, one) for kind, one in noted if one),
        *((one.kind, one) for one in listed_claims(notes)),
        *((DRAIN, Claim(since=one.since)) for one in drains.values()),
    ]
    for kind in {kind for kind, _one in claims}:
        since = min(one.since for its, one in claims if its == kind)
        yield Sample("claim_age_seconds", max(0, now - since), {"kind": kind})
    for kind in {kind for kind, one in claims if one.ended}:
        yield Sample("claim_abandoned", 1, {"kind": kind})
    for node in {*drains, *([work.node] if work and work.node else ())}:
        yield Sample("node_in_planned_work", 1, {"node": node})


def _replicas(cluster: Cluster, now: int) -> Iterator[Sample]:
    """The copy that a disabled job has left ages too, but has no schedule to be behind."""
    jobs = [{**job, "disable": 0} for job in cluster.replication or ()]
    scheduled, every = Facilities(cluster), Facilities(replace(cluster, replication=jobs))
    for sid, guest in cluster.guests.items():
        for target, replica in every.replicas_of(guest).items():
            if replica.last_sync is None:
                continue
            labels = {"sid": sid, "target": target}
            age = max(0, now - replica.last_sync) if replica.last_sync else math.inf
            yield Sample("replica_age_seconds", age, labels)
            if scheduled.replicas_of(guest).get(target) == replica:
                overdue = overdue_seconds(cluster, replica, now)
                yield Sample("replica_overdue_seconds", overdue, labels)
