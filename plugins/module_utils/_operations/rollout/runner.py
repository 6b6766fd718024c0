"""Takes the steps that are due, and keeps the state and the report up to date."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..._analysis.rollout.account import Account
from ..._analysis.rollout.drill_forecast import simulated
from ..._analysis.rollout.drill_outcome import balancing_pending
from ..._analysis.rollout.drill_plan import BALANCE, Exercise
from ..._analysis.rollout.gates import at_work, check_nobody_else_at_work
from ..._analysis.rollout.progress import (
    DRILLS,
    FIRST_WRITING_STEP,
    STEP_NAMES,
    check_allowed_to_go_on,
    check_reachable,
    finished,
    next_step,
    reason_to_halt,
    reason_to_pass,
    reopened,
)
from ..._analysis.rollout.settings import Settings, parse_settings
from ..._analysis.rollout.stages import policy_asks_for_balancer
from ..._analysis.rollout.state import dump_state
from ..._analysis.rollout.story import headline, rollout_section, status_of
from ..._model.errors import EvenkeelError, RefusedError
from ..._model.notes import Pause
from ..pause import resumed
from ..read import read_cluster
from ..report import save_section
from ..runs import is_alive
from ..session import Session
from ..waiting import wait_for_cluster
from . import preparation, widening
from .drills import OWNER
from .recorder import Recorder
from .state_file import publish
from .step import Step

BASELINE_LOST = (
    "This rollout's state is not here, so it goes on without its baseline. A full rollback needs"
    " the first state.json, or evenkeel_state; evenkeel_rollback=balancer works without."
)


def run_steps(session: Session, params: Mapping[str, Any]) -> dict[str, Any]:
    settings = parse_settings(params)
    recorder = Recorder(session, read_cluster(session))
    numbers = [params["step"]] if params["step"] else list(STEP_NAMES)
    session.keep(upgrade_due=False)
    check_reachable(recorder.cluster, settings.span)
    if 1 in numbers and recorder.state.baseline_lost:
        session.warn(BASELINE_LOST)
    try:
        for number in numbers:
            if len(numbers) > 1:
                session.say(f"Step {number}, {STEP_NAMES[number]}")
            if not _take(recorder, settings, number):
                break
    finally:
        _report(recorder, settings)
    if DRILLS in numbers:
        session.say(headline(recorder.cluster, session.check_mode))
    due = next_step(recorder.cluster) == DRILLS <= settings.span.last
    allowed = not session.check_mode and not reason_to_halt(recorder.cluster)
    return {"live_drills_due": due and allowed and bool(settings.drills.live)}


def _take(recorder: Recorder, settings: Settings, number: int) -> bool:
    """Return whether the next step may follow."""
    session = recorder.session
    if settings.balancer_on and number == FIRST_WRITING_STEP:
        asks = policy_asks_for_balancer(settings.policy)
        recorder.write(lambda cluster: reopened(cluster, asks))
    if why := reason_to_pass(recorder.cluster, settings.span, number):
        session.say(why)
        if number == DRILLS < next_step(recorder.cluster) and settings.drills.live:
            session.say("To run drills on a finished cluster, use the playbook evenkeel.pve.drill.")
        return True
    account = Account(STEP_NAMES[number], number, "planned" if session.check_mode else "done")
    try:
        if number >= FIRST_WRITING_STEP:
            check_allowed_to_go_on(recorder.cluster)
            check_nobody_else_at_work(recorder.cluster)
        _STEPS[number](Step(recorder, settings, account))
    except EvenkeelError as error:
        account.status, account.summary = "failed", str(error)
        _keep(recorder, account)
        raise
    _keep(recorder, account)
    session.say(account.summary)
    if account.status == "observing" and settings.require_done:
        raise RefusedError(f"{account.summary} evenkeel_require_done makes that a failure.")
    return account.status != "pending"


def _drills(step: Step) -> None:
    _end_pause_of_drills(step)
    cluster = step.healthy_cluster("details")
    done = Exercise.resumed(step.session.params["exercise"]).accounts
    node, recorder = step.settings.drills.node_in(cluster), step.recorder
    accounts = simulated(
        cluster, step.policy, recorder.state_as_planned, node, done, now=recorder.real_cluster
    )
    for account in accounts:
        if account.name not in done:
            step.session.say(f"Simulated, {account.name}: {account.summary}")
    step.account.table(
        "Drills",
        ["Drill", "How", "Result"],
        [(one.name, "live" if one.name in done else "simulated", one.summary) for one in accounts],
    )
    if BALANCE in done and not step.session.check_mode:
        # The load has moved on since that drill, and the last word should be on a cluster at rest.
        what = "the balancer to come to rest"
        wait_for_cluster(step.session, what, balancing_pending, step.settings.timeout)
    step.recorder.write(finished)
    if not done:
        step.account.status = "simulated"
    step.conclude(
        f"{len(done)} of {len(accounts)} drills ran live and ended as forecast."
        if done
        else "The drills were simulated only. Name them in evenkeel_drills to run them live."
    )


def _end_pause_of_drills(step: Step) -> None:
    """Live drills that were cut off leave the balancer paused, and the rollout must not end so."""
    pause = step.recorder.cluster.notes.get(Pause)
    if pause is None or pause.owner != OWNER:
        return
    if is_alive(pause.run) is not False:
        raise at_work(OWNER)
    step.healthy_cluster()
    step.recorder.write(lambda c: resumed(c, OWNER, pause.run))


def _keep(recorder: Recorder, account: Account) -> None:
    steps = {**recorder.state.steps}
    earlier = steps.get(account.number or 0)
    if earlier and earlier["status"] == "observing":
        account.notes[:0] = earlier["notes"]
    steps[account.number or 0] = account.as_dict()
    recorder.save(replace(recorder.state, steps=steps))


def _report(recorder: Recorder, settings: Settings) -> None:
    session, cluster, state = recorder.session, recorder.cluster, recorder.state
    if session.check_mode:
        return
    status = status_of(cluster, state, settings)
    session.keep(rollout=status)
    publish(session, evenkeel_rollout=status, evenkeel_state=dump_state(state))
    save_section(session, cluster, "rollout", rollout_section(cluster, state))


_STEPS: Mapping[int, Callable[[Step], None]] = {
    1: preparation.health,
    2: preparation.inventory,
    3: preparation.rules,
    4: preparation.static,
    5: widening.pilot,
    6: widening.exclusions,
    7: widening.full_scope,
    8: _drills,
}
