"""Takes the steps that are due, and keeps the state and the report up to date."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..._analysis.report.rollout import headline, status_of
from ..._analysis.rollout.drill_forecast import simulated
from ..._analysis.rollout.drill_outcome import balancing_pending, seconds_of_holding
from ..._analysis.rollout.drill_plan import BALANCE, DrillState
from ..._analysis.rollout.gates import (
    at_work,
    check_nobody_else_at_work,
    check_rules_hold,
    rule_faults,
)
from ..._analysis.rollout.progress import (
    check_allowed_to_go_on,
    check_reachable,
    next_step,
    reason_to_pass,
    reason_to_stop,
    with_rollout_finished,
    with_rollout_reopened,
)
from ..._analysis.rollout.settings import RolloutOptions, parse_settings
from ..._analysis.rollout.state import dump_state
from ..._analysis.rollout.wanted import policy_asks_for_balancer
from ..._model.errors import EvenkeelError, InputError, RefusedError
from ..._model.notes import DRILLS, FIRST_WRITING_STEP, STEP_NAMES, Pause, Rollout
from ..._model.report import StepReport
from ..._operations.module.run_id import is_over
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster
from ..._operations.read.waiting import WaitTimeout, wait_for_cluster
from ..._operations.write.claims import released_afterwards
from ..._operations.write.pause import without_pause
from . import steps_1_to_4, steps_5_to_7
from .approval import LAST_READING_STEP, plan_keeper
from .change_report import report_progress
from .drills import OWNER, outcome_rows
from .observation import stop_if_breached
from .step import Step
from .writer import RolloutWriter, StatelessWriter

_PATIENCE_WITH_RULES = 300  # seconds
BASELINE_LOST = (
    "This rollout's state is not here, so it goes on without its baseline. A full rollback needs"
    " the first state.json, or evenkeel_state; evenkeel_rollback=balancer works without."
)


def run_steps(session: Session, params: Mapping[str, Any]) -> dict[str, Any]:
    settings = parse_settings(params)
    writer = _writer(session, settings)
    numbers = [params["step"]] if params["step"] else list(STEP_NAMES)
    session.keep(upgrade_due=False)
    plan = plan_keeper(writer, settings, _STEPS)
    settings = plan.settings
    check_reachable(writer.cluster, settings.span)
    writer.go_on_from_last_task(anew=1 in numbers)
    if 1 in numbers and writer.state.baseline_lost:
        session.warn(BASELINE_LOST)
    try:
        steps = _with_gates(writer, settings, numbers)
        for number in steps:
            if len(steps) > 1:
                session.say(f"Step {number}, {STEP_NAMES[number]}")
            plan.before_step(number)
            with released_afterwards(writer.release):
                if not _take(writer, settings, number):
                    break
            was_due = reason_to_pass(writer.cluster, settings.span, number) is None
            if number == LAST_READING_STEP and was_due:
                plan.after_inventory()
        plan.after_steps(numbers, session.kept["upgrade_due"])
    finally:
        _report(writer, settings, plan.plan_id)
    if DRILLS in numbers:
        session.say(headline(writer.cluster, session.check_mode))
    due = next_step(writer.cluster) == DRILLS <= settings.span.last
    allowed = not session.check_mode and not reason_to_stop(writer.cluster)
    return {"live_drills_due": due and allowed and bool(settings.drills.live)}


def _writer(session: Session, settings: RolloutOptions) -> RolloutWriter:
    """A state that cannot be read ends the run, but a breach is dealt with first."""
    cluster = read_cluster(session)
    try:
        return RolloutWriter(session, cluster)
    except InputError as unreadable:
        note = cluster.notes.get(Rollout)
        if note is None or note.observing_since is None or session.check_mode:
            raise
        if not (reason_to_stop(cluster) or reason_to_pass(cluster, settings.span, note.step)):
            report = StepReport(STEP_NAMES[note.step], note.step)
            try:
                stop_if_breached(Step(StatelessWriter(session, cluster), settings, report))
            except EvenkeelError as error:
                raise RefusedError(f"{error}\n{unreadable}") from error
        raise


def _with_gates(writer: RolloutWriter, settings: RolloutOptions, numbers: list[int]) -> list[int]:
    """Steps 1 and 2 are the gates of the first write, even where tags have left their tasks out."""
    first = FIRST_WRITING_STEP
    if numbers != [first] or reason_to_pass(writer.cluster, settings.span, first):
        return numbers
    recall = writer.session.memory.recall
    return [*(gate for gate in range(1, first) if not recall(_passed(gate))), first]


def _passed(number: int) -> str:
    return f"rollout step {number} passed"


def _take(writer: RolloutWriter, settings: RolloutOptions, number: int) -> bool:
    """Return whether the next step may follow."""
    session = writer.session
    if settings.balancer_on and number == FIRST_WRITING_STEP:
        asks = policy_asks_for_balancer(settings.policy)
        writer.write(lambda cluster: with_rollout_reopened(cluster, asks))
    if why := reason_to_pass(writer.cluster, settings.span, number):
        session.say(why)
        if number == DRILLS < next_step(writer.cluster) and settings.drills.live:
            session.say("To run drills on a finished cluster, use the playbook evenkeel.pve.drill.")
        return True
    report = StepReport(STEP_NAMES[number], number, "planned" if session.check_mode else "done")
    session.memory.keep(_passed(number), None)
    try:
        if number >= FIRST_WRITING_STEP:
            check_allowed_to_go_on(writer.cluster)
            check_nobody_else_at_work(writer.cluster)
            if writer.state.with_lost_pins(writer.cluster) != writer.cluster:
                writer.write(writer.state.with_lost_pins)
        _STEPS[number](Step(writer, settings, report))
    except EvenkeelError as error:
        report.status, report.summary = "failed", str(error)
        _keep(writer, report)
        raise
    _keep(writer, report)
    session.memory.keep(_passed(number), report.status == "done")
    session.say(report.summary)
    if report.status == "observing" and settings.require_done:
        raise RefusedError(f"{report.summary} evenkeel_require_done makes that a failure.")
    return report.status != "pending"


def _drills(step: Step) -> None:
    _end_pause_of_drills(step)
    cluster = step.healthy_cluster("details")
    done = DrillState.resumed(step.session.params["exercise"]).accounts
    node, writer = step.settings.drills.node_in(cluster), step.writer
    accounts = simulated(
        cluster, step.policy, writer.state_as_planned, node, done, now=writer.real_cluster
    )
    for report in accounts:
        if report.name not in done:
            step.session.say(f"Simulated, {report.name}: {report.summary}")
    step.session.keep(outcomes=outcome_rows(accounts))
    step.report.table(
        "Drills",
        ["Drill", "How", "Result"],
        [(one.name, "live" if one.name in done else "simulated", one.summary) for one in accounts],
    )
    if BALANCE in done and not step.session.check_mode:
        # The load has moved on since that drill, and the last word should be on a settled cluster.
        what = "the balancer to settle"
        timeout = step.settings.timeout + seconds_of_holding(cluster)
        wait_for_cluster(step.session, what, balancing_pending, timeout)
    _check_rules(step)
    step.writer.write(with_rollout_finished)
    if not done:
        step.report.status = "simulated"
    step.conclude(
        f"{len(done)} of {len(accounts)} drills ran live and ended as forecast."
        if done
        else "The drills were simulated only. Name them in evenkeel_drills to run them live."
    )


def _check_rules(step: Step) -> None:
    """Days have passed since step 3, and HA may be putting a rule right at this moment."""
    cluster = step.writer.cluster if step.writer.simulated else read_cluster(step.session)
    if any(fault.id == "rule-violated" for fault in rule_faults(cluster, step.policy)):
        with suppress(WaitTimeout):
            cluster = step.writer.settle(min(step.settings.timeout, _PATIENCE_WITH_RULES))
    check_rules_hold(cluster, step.policy)


def _end_pause_of_drills(step: Step) -> None:
    """Live drills that were cut off leave the balancer paused, and the rollout must not end so."""
    pause = step.writer.cluster.notes.get(Pause)
    if pause is None or pause.owner != OWNER:
        return
    if not is_over(pause):
        raise at_work(OWNER)
    step.healthy_cluster()
    step.writer.write(lambda c: without_pause(c, OWNER, pause.run))


def _keep(writer: RolloutWriter, report: StepReport) -> None:
    steps = {**writer.state.steps}
    earlier = steps.get(report.number or 0)
    if earlier and earlier["status"] == "observing":
        report.notes[:0] = earlier["notes"]
    steps[report.number or 0] = {**report.as_dict(), "time": writer.cluster.time}
    writer.save_if_possible(replace(writer.state, steps=steps))


def _report(writer: RolloutWriter, settings: RolloutOptions, plan_id: str | None) -> None:
    session, cluster, state = writer.session, writer.cluster, writer.state
    if session.check_mode:
        return
    status = status_of(cluster, state, settings)
    session.keep(rollout=status, summary=headline(cluster))
    session.publish(evenkeel_state=dump_state(state))
    session.publish_for_users(evenkeel_rollout=status)
    report_progress(writer, plan_id)


_STEPS: Mapping[int, Callable[[Step], None]] = {
    1: steps_1_to_4.health,
    2: steps_1_to_4.inventory,
    3: steps_1_to_4.rules,
    4: steps_1_to_4.static,
    5: steps_5_to_7.pilot,
    6: steps_5_to_7.exclusions,
    7: steps_5_to_7.full_scope,
    8: _drills,
}
