"""The emergency stop, and the way back to the baseline."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..._analysis.rollout.account import Account, guest_list
from ..._analysis.rollout.drill_plan import ROLLBACK
from ..._analysis.rollout.gates import check_no_maintenance
from ..._analysis.rollout.pins import lasting_pins, rollout_pins, unpinned
from ..._analysis.rollout.retreat import (
    check_baseline,
    check_can_return,
    enrolled_again,
    is_at_baseline,
    retreating,
    stopped,
    switched_again,
    without_our_notes,
)
from ..._analysis.rollout.reversal import Reversal, reversal
from ..._analysis.rollout.settings import flag, timeout_of
from ..._analysis.rollout.stages import with_crs
from ..._analysis.rollout.story import rollout_section
from ..._model.cluster import Cluster
from ..._model.notes import DamagedNotesError
from ..._model.phrases import count
from ..._policy.plan import expected_moves, plan_writes
from ..._policy.values import is_blank, read_choice
from ..converge import converge
from ..read import cluster_time, read_cluster
from ..report import save_section
from ..session import Session
from ..switch_off import switch_off_blindly
from .recorder import Recorder


def run_rollback(session: Session, params: Mapping[str, Any]) -> dict[str, Any]:
    target = "baseline" if is_blank(params["to"]) else params["to"]
    if read_choice(target, "evenkeel_rollback", ["baseline", "balancer"]) == "balancer":
        return _emergency_stop(session)
    return _to_baseline(session, flag(params, "balancer_on"), timeout_of(params))


def there_and_back(recorder: Recorder, timeout: int) -> Account:
    """The rollback drill."""
    start = recorder.cluster
    check_can_return(start, recorder.state)
    plan = revert(recorder, timeout, balancer_on=False)
    back = recorder.write(lambda c: with_crs(c, plan.want.crs))
    recorder.settle(timeout)
    taken_back = count(len(recorder.session.writes), "write")
    recorder.session.say(f"Rolled back, in {taken_back}. Now forward again.")
    recorder.write(lambda c: enrolled_again(c, start))
    recorder.settle(timeout)
    end = recorder.write(lambda c: switched_again(c, start))
    account = Account(ROLLBACK, notes=_skipped(start, plan))
    where = "exactly to" if is_at_baseline(back, recorder.state) else "as far as it could towards"
    account.summary = f"The cluster went back {where} its baseline, and forward again."
    if plan_writes(end, replace(enrolled_again(end, start), crs=start.crs)):
        account.status = "failed"
        account.summary = "It is not as it was before. Run the rollout again to see what differs."
    return account


def revert(recorder: Recorder, timeout: int, balancer_on: bool) -> Reversal:
    """Take back our writes. Until the notes go, a rollout that is run again starts at step 3."""
    recorder.write(retreating)
    # A guest that leaves HA halfway through a relocation would stay stopped.
    ours = [sid for kind, sid in recorder.state.ledger.made if kind == "resource"]
    recorder.wait_until_at_rest(ours, timeout)
    plan = reversal(recorder.cluster, recorder.state.ledger, balancer_on)
    recorder.write(lambda c: replace(c, resources=plan.want.resources, rules=plan.want.rules))
    return plan


def _emergency_stop(session: Session) -> dict[str, Any]:
    now = cluster_time(session)
    try:
        converge(session, lambda cluster: stopped(cluster, now))
    except DamagedNotesError as error:
        switch_off_blindly(session)
        session.warn(f"The stop could not be noted. {error} Then run this again.")
    session.say(
        f"The balancer {'would go' if session.check_mode else 'is'} off, and stays off until a"
        " playbook is given evenkeel_balancer_on=true. A migration under way runs to its end."
    )
    return {"writes": [write.as_dict() for write in session.writes], "skipped_writes": []}


def _to_baseline(session: Session, balancer_on: bool, timeout: int) -> dict[str, Any]:
    recorder = Recorder(session, read_cluster(session, "health"))
    start = recorder.cluster
    check_baseline(recorder.state)
    plan = reversal(start, recorder.state.ledger, balancer_on)
    writes = plan_writes(start, without_our_notes(plan.want, balancer_on))
    if writes:
        check_no_maintenance(start, "evenkeel_rollback=balancer works at any time.")
        plan = revert(recorder, timeout, balancer_on)
        if plan.want.crs.balancing or expected_moves(start, plan.want):
            recorder.settle(timeout)
        recorder.write(lambda c: without_our_notes(replace(c, crs=plan.want.crs), balancer_on))
    account = _account(start, recorder, plan, len(writes))
    for line in [*account.notes, account.summary]:
        session.say(line)
    recorder.save(replace(recorder.state, steps={}))
    if not session.check_mode:
        end = recorder.cluster
        section = {"title": "Rollback", "summary": account.summary, "steps": [account.as_dict()]}
        save_section(session, end, "rollout", rollout_section(end, recorder.state))
        save_section(session, end, "rollback", section)
    return {
        "writes": [write.as_dict() for write in writes],
        "skipped_writes": plan.skipped_rows(),
        "exact": is_at_baseline(recorder.cluster, recorder.state),
    }


def _skipped(start: Cluster, plan: Reversal) -> list[str]:
    rows = plan.skipped_rows()
    return [f"Skipped {row['kind']} {start.label(row['name'])}: {row['reason']}." for row in rows]


def _account(start: Cluster, recorder: Recorder, plan: Reversal, writes: int) -> Account:
    end = recorder.cluster
    account = Account("back to the baseline")
    account.notes = _skipped(start, plan)
    ours = (rollout_pins(start) | lasting_pins(start)) & end.resources.keys()
    if left := ours - unpinned(end):
        account.notes.append(f"Still in HA, with a pin of ours: {guest_list(end, left)}.")
    exact = is_at_baseline(end, recorder.state)
    account.summary = (
        f"{count(writes, 'write') if writes else 'Nothing'} to take back."
        f" The crs, resources and rules {'match' if exact else 'differ from'} the baseline"
        f"{'' if exact else ' only by what was skipped, by what others changed, or by the switch'}."
        f" The balancer is {'on' if end.crs.auto_rebalance else 'off'}."
    )
    return account
