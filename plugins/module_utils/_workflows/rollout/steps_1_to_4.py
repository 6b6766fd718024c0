"""Steps 1 to 4: all that comes before the balancer is switched on."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ..._analysis.approval.plan import ROLLOUT
from ..._analysis.audit.audit import Audit, audit
from ..._analysis.placement.mobility import mobility
from ..._analysis.report.assessment import assessment
from ..._analysis.report.change.back_out import NOT_BEGUN
from ..._analysis.report.change.kinds import of_audit
from ..._analysis.rollout.drill_plan import check_order
from ..._analysis.rollout.gates import (
    TOO_OLD,
    check_audit,
    check_health,
    check_rules_hold,
    health_faults,
)
from ..._analysis.rollout.ledger import Ledger
from ..._analysis.rollout.progress import with_progress
from ..._analysis.rollout.wanted import Enrolment, enrolment, with_new_rollout, with_static_mode
from ..._analysis.safeguards.pins import with_noted_pins
from ..._analysis.tuning.tune import MOST_GUESTS_TUNED_UNASKED
from ..._model.cluster import Cluster
from ..._model.config import MODE
from ..._model.phrases import count, dotted, listing, percent
from ..._model.scheduler.forecast import forecast
from ..._operations.read.lists import cluster_time
from ..._policy.plan import check_moves, expected_moves, plan_writes
from ..._policy.versions import check_versions
from ..change_report import report_change
from .pilot import choose_pilot, tell_pilot
from .step import Step

MOST_MOVES_SHOWN = 50


def health(step: Step) -> None:
    cluster = step.writer.read("health")
    step.session.require("write_options", "write_ha", "journal")
    check_order(cluster, step.settings.drills)
    if step.settings.upgrade and any(f.id == TOO_OLD for f in health_faults(cluster, step.policy)):
        step.session.keep(upgrade_due=True)
        step.report.status = "pending"
        step.conclude("Not every node runs 9.2, so the upgrade comes first.")
        return
    check_health(cluster, step.policy)
    versions = sorted({node.version for node in cluster.nodes.values() if node.version})
    master = cluster.manager and cluster.manager.master
    step.conclude(
        f"{count(len(cluster.nodes), 'node')} run Proxmox VE"
        f" {listing(map(dotted, versions))}, with quorum. "
        + (f"The HA master is {master}." if master else "HA has not been used yet.")
    )


def inventory(step: Step) -> None:
    writer = step.writer
    cluster = writer.read("history" if step.tunes() else "node_history", "details")
    writer.keep_baseline()
    _tell_mobility(step, cluster)
    plan = enrolment(cluster, step.policy)
    tuning = step.tune(plan.want) if step.tunes() else None
    if tuning:
        step.keep_tuning(tuning)
        step.tell(f"Tuning: {tuning.reason}")
    elif step.settings.tune is None:
        step.tell(
            f"Above {MOST_GUESTS_TUNED_UNASKED} guests, tuning runs only with evenkeel_tune=true."
            " Settings that the policy leaves out will be conservative ones."
        )
    in_the_end = step.in_the_end(plan.want)
    found = audit(in_the_end, step.policy, applied=True, before=cluster)
    section = assessment(cluster, step.policy, found, tuning)
    proposed = of_audit(cluster, in_the_end, section)
    proposed = replace(proposed, playbook=ROLLOUT, remark="", back_out=NOT_BEGUN)
    report_change(step.session, cluster, proposed, assessment=section)
    check_audit(found.findings)
    # Whoever approves an AWX job has its output, and no report.
    for finding in found.findings:
        if finding.effective_severity != "info":
            step.session.say(f"{finding.effective_severity} {finding.id}: {finding.message}")
    _check_plan(step, cluster, plan)
    choose_pilot(step, plan.want)
    tell_pilot(step)
    writer.save(replace(writer.state, planned=Ledger().intending(cluster, plan.want)))
    step.conclude(f"With the policy applied, the audit has {_tally(found)}.")


def rules(step: Step) -> None:
    writer, settings = step.writer, step.settings
    cluster = step.healthy_cluster("details")
    plan = enrolment(cluster, step.policy)
    moves = _check_plan(step, cluster, plan)
    writer.keep_baseline()
    if cluster.crs.auto_rebalance:
        step.tell("The balancer is on, and goes off first.")
    now = cluster_time(step.session)
    writer.write(lambda c: with_noted_pins(with_new_rollout(c, writer.state.id, now), plan.pins))
    for rule in plan.confining:
        step.tell(
            f"{cluster.labels(rule.resources)} can start only on {listing(rule.nodes)}."
            f" This strict rule keeps HA to that: {{name: {rule.name}, type: node-affinity,"
            f" resources: [{', '.join(sorted(rule.resources))}],"
            f" nodes: [{', '.join(rule.nodes)}], strict: true}}"
        )
    for sid, source, target in moves:
        step.tell(f"The rules move {cluster.label(sid)} from {source} to {target}.")
    writer.write(
        lambda c: enrolment(c, step.policy).want, settings.allow_restarts, settings.max_moves
    )
    settled = writer.settle(settings.timeout)
    _tell_moves_made(step, cluster, settled, moves)
    check_rules_hold(settled, step.policy)
    writer.write(lambda c: with_progress(c, step=4))
    enrolled = len(settled.resources.keys() - cluster.resources.keys())
    in_force = sum(rule.enabled for rule in settled.rules.values())
    step.conclude(
        f"{count(enrolled, 'guest')} enrolled, all {count(len(settled.resources), 'resource')}"
        f" pinned, {count(in_force, 'rule')} in force and obeyed."
    )


def static(step: Step) -> None:
    writer = step.writer
    step.healthy_cluster()
    writer.write(with_static_mode)
    writer.settle(step.settings.timeout)
    cluster = step.healthy_cluster("details")
    free = step.in_the_end(cluster)
    ahead = forecast(
        replace(free, crs=free.crs.updated({MODE: "static"})), max_moves=MOST_MOVES_SHOWN
    )
    step.report.table(
        "What the balancer would choose in static mode",
        ["Guest", "From", "To", "Imbalance after"],
        [
            (cluster.label(m.sid), m.source, m.target, percent(m.imbalance))
            for m in ahead.migrations
        ],
    )
    tell_pilot(step)
    writer.write(lambda c: with_progress(c, step=5))
    choice = "would move nothing"
    if ahead.migrations:
        moved = cluster.labels({move.sid for move in ahead.migrations})
        choice = f"would move {moved}, down to {percent(ahead.final_imbalance)}"
    step.conclude(
        "Static mode is set, the balancer is off, and HA is healthy. By configured size the"
        f" imbalance is {percent(ahead.imbalance)}; the balancer {choice}."
        + " That is for comparison: this step moves nothing."
        * bool(ahead.migrations)
    )


def _check_plan(step: Step, cluster: Cluster, plan: Enrolment) -> list[tuple[str, str, str]]:
    """Refuse now what step 3 would refuse only after it has switched the balancer off."""
    check_versions(cluster, plan_writes(cluster, plan.want))
    moves = expected_moves(cluster, plan.want)
    check_moves(
        cluster,
        plan.want,
        moves,
        allow_restarts=step.settings.allow_restarts,
        max_moves=step.settings.max_moves,
    )
    return [(move.sid, move.source, move.target) for move in moves]


def _tell_moves_made(
    step: Step, before: Cluster, after: Cluster, forecast: list[tuple[str, str, str]]
) -> None:
    if step.session.check_mode:
        return
    ways = ((sid, one.node, after.guests.get(sid, one).node) for sid, one in before.guests.items())
    made = [(sid, source, target) for sid, source, target in ways if source != target]
    step.report.moves = [{"sid": sid, "source": old, "target": new} for sid, old, new in made]
    for sid, source, target in made:
        if (sid, source, target) not in forecast:
            step.tell(f"Unlike the forecast, {after.label(sid)} went from {source} to {target}.")


def _tell_mobility(step: Step, cluster: Cluster) -> None:
    guests = mobility(cluster)
    kinds = Counter(one.kind for one in guests.values())
    sorted_into = (
        f"{kinds[kind]} {kind}"
        for kind in ("movable", "restricted", "immobile", "unknown")
        if kinds[kind]
    )
    saved = "read" if step.session.check_mode else "saved"
    step.tell(f"The baseline is {saved}. Guests: {listing(sorted_into) or 'none'}.")
    step.report.table(
        "Guests that cannot move freely",
        ["Guest", "Kind", "Why"],
        [
            (cluster.label(sid), one.kind, "; ".join(one.reasons))
            for sid, one in sorted(guests.items(), key=lambda item: (item[1].kind, item[0]))
            if one.kind != "movable"
        ],
    )


def _tally(found: Audit) -> str:
    open_findings = [finding for finding in found.findings if finding.accepted is None]
    parts = ["no blocker"]
    for severity, noun in (("warning", "warning"), ("unknown", "unanswered question")):
        ids = [finding.id for finding in open_findings if finding.severity == severity]
        if ids:
            parts.append(f"{count(len(ids), noun)} ({listing(dict.fromkeys(ids))})")
    if accepted := len(found.findings) - len(open_findings):
        parts.append(count(accepted, "accepted finding"))
    return listing(parts)
