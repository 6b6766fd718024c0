"""The way back to the baseline. The emergency stop is only called from here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..._analysis.report.change.kinds import of_rollback
from ..._analysis.report.rollout import rollout_section
from ..._analysis.rollout.drill_plan import ROLLBACK
from ..._analysis.rollout.gates import check_no_maintenance
from ..._analysis.rollout.rollback_plan import Reversal, reversal
from ..._analysis.rollout.rollback_switch import (
    check_baseline,
    check_can_return,
    is_at_baseline,
    with_resources_of,
    with_rollback_begun,
    with_switch_of,
    without_our_notes,
)
from ..._analysis.rollout.wanted import with_crs
from ..._analysis.safeguards.pins import lasting_pins, rollout_pins, unpinned
from ..._model.claims import ROLLBACK as ROLLBACK_CLAIM
from ..._model.cluster import Cluster
from ..._model.phrases import count
from ..._model.power import worth_asking
from ..._model.report import ReportSection, StepReport
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster
from ..._operations.read.live import with_live_states
from ..._operations.write.claims import released_afterwards
from ..._operations.write.fresh import guests_assumed
from ..._policy.options import LONG_TIMEOUT, Options
from ..._policy.plan import expected_moves, plan_writes
from ..change_report import report_change
from ..emergency_stop import emergency_stop
from .writer import RolloutWriter


def run_rollback(session: Session, params: Mapping[str, Any]) -> dict[str, Any]:
    options = Options({**params, "rollback": params["to"]}, "evenkeel_")
    if options.choice("rollback", "baseline", ["baseline", "balancer"]) == "balancer":
        return emergency_stop(session)
    timeout = options.duration("timeout", LONG_TIMEOUT)
    return _to_baseline(session, options.flag("balancer_on"), timeout)


def there_and_back(writer: RolloutWriter, timeout: int) -> StepReport:
    """The rollback drill."""
    check_can_return(writer.cluster, writer.state)
    starts = [writer.cluster]

    def begun(cluster: Cluster) -> Cluster:
        # `guard` claims nothing, so its pause or pins may have come a moment ago.
        starts.append(cluster)
        return with_rollback_begun(cluster)

    writer.write(begun)
    start = starts[-1]
    plan = revert(writer, timeout, balancer_on=False)
    back = writer.write(lambda c: with_crs(c, plan.want.crs))
    writer.settle(timeout)
    taken_back = count(len(writer.session.writes), "write")
    writer.session.say(f"Rolled back, in {taken_back}. Now forward again.")
    writer.write(lambda c: with_resources_of(c, start))
    writer.settle(timeout)
    end = writer.write(lambda c: with_switch_of(c, start))
    report = StepReport(ROLLBACK, notes=_skipped(start, plan))
    where = "exactly to" if is_at_baseline(back, writer.state) else "as far as it could towards"
    report.summary = f"The cluster went back {where} its baseline, and forward again."
    if plan_writes(end, replace(with_resources_of(end, start), crs=start.crs)):
        report.status = "failed"
        report.summary = "It is not as it was before. Run the rollout again to see what differs."
    return report


def revert(writer: RolloutWriter, timeout: int, balancer_on: bool) -> Reversal:
    """Take back our writes. Until the notes go, a rollout that is run again starts at step 3."""
    writer.write(with_rollback_begun)
    # A guest that leaves HA halfway through a relocation would stay stopped.
    ours = [sid for kind, sid in writer.state.ledger.made if kind == "resource"]
    writer.wait_for_moves(ours, timeout)
    plans: list[Reversal] = []

    def taken_back(have: Cluster) -> Cluster:
        plans.append(reversal(have, writer.state.ledger, balancer_on))
        return replace(have, resources=plans[-1].want.resources, rules=plans[-1].want.rules)

    writer.write(taken_back)
    # A later plan no longer sees what was wrong with the writes that an earlier one made.
    made = {(write.kind, write.name) for write in writer.session.writes}
    earlier = {key: why for plan in plans for key, why in plan.skipped.items() if key in made}
    return replace(plans[-1], skipped={**earlier, **plans[-1].skipped})


def _to_baseline(session: Session, balancer_on: bool, timeout: int) -> dict[str, Any]:
    writer = RolloutWriter(session, read_cluster(session, "health"), ROLLBACK_CLAIM)
    check_baseline(writer.state)
    if session.check_mode:  # a real run asks each guest just before its write
        listed = reversal(writer.cluster, writer.state.ledger, balancer_on).want
        assumed = guests_assumed(plan_writes(writer.cluster, listed))
        doubted = [*assumed, *worth_asking(writer.cluster)]
        writer.cluster = with_live_states(session, writer.cluster, doubted)
    start = writer.cluster
    plan = reversal(start, writer.state.ledger, balancer_on)
    writes = plan_writes(start, without_our_notes(plan.want, balancer_on))

    def at_baseline(cluster: Cluster) -> Cluster:
        if session.memory.is_stopped(cluster):
            return without_our_notes(replace(cluster, crs=plan.want.crs.switched_off()), False)
        return without_our_notes(replace(cluster, crs=plan.want.crs), balancer_on)

    if writes:
        check_no_maintenance(start, "evenkeel_rollback=balancer works at any time.")
        with released_afterwards(writer.release):
            start = writer.claim_as_it_stands()
            check_baseline(writer.state)
            plan = revert(writer, timeout, balancer_on)
            writes = plan_writes(start, without_our_notes(plan.want, balancer_on))
            if plan.want.crs.balancing or expected_moves(start, plan.want):
                writer.settle(timeout)
            writer.write(at_baseline)
    report = _report(start, writer, plan, len(writes))
    for line in [*report.notes, report.summary]:
        session.say(line)
    writer.save_if_possible(replace(writer.state, steps={}))
    if not session.check_mode:
        end = writer.cluster
        section = ReportSection("Rollback", report.summary, [report.as_dict()]).as_dict()
        sections = {"rollout": rollout_section(end, writer.state), "rollback": section}
        report_change(session, replace(end, time=None), of_rollback(start, end), **sections)
    return {
        "summary": report.summary,
        "writes": [write.as_dict() for write in writes],
        "skipped_writes": plan.skipped_rows(),
        "exact": is_at_baseline(writer.cluster, writer.state),
    }


def _skipped(start: Cluster, plan: Reversal) -> list[str]:
    rows = plan.skipped_rows()
    return [f"Skipped {row['kind']} {start.label(row['name'])}: {row['reason']}." for row in rows]


def _report(start: Cluster, writer: RolloutWriter, plan: Reversal, writes: int) -> StepReport:
    end = writer.cluster
    report = StepReport("back to the baseline")
    report.notes = _skipped(start, plan)
    ours = (rollout_pins(start) | lasting_pins(start)) & end.resources.keys()
    if left := ours - unpinned(end):
        report.notes.append(f"Still in HA, with a pin of ours: {end.labels(left)}.")
    exact = is_at_baseline(end, writer.state)
    verb = "Would take" if writer.session.check_mode else "Took"
    taken = f"{verb} back {count(writes, 'write')}." if writes else "Nothing to take back."
    report.summary = (
        f"{taken} The crs, resources and rules {'match' if exact else 'differ from'} the baseline"
        f"{'' if exact else ' only by what was skipped, by what others changed, or by the switch'}."
        f" The balancer is {'on' if end.crs.auto_rebalance else 'off'}."
    )
    return report
