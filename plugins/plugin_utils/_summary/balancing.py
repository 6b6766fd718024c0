"""The summaries of the playbooks that write the policy, or steer the balancer."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._model.phrases import count, listing
from .run import Run, Summary, command

_DRILL_STATUS = {"done": "passed", "failed": "FAILED", "simulated": "simulated"}
_AFTER_ROLLOUT = "Schedule `monitor`, `guard`, and a check for drift."


def apply(run: Run) -> Summary:
    if not (result := run.last("policy_apply")):
        return _written_before_failing(run)
    writes, held = result.get("writes"), result["held"]
    lines = []
    if writes:
        moves = result["expected_moves"]
        made, will = ("Would make", "would") if run.check_mode else ("Made", "will")
        moved = count(len({move["sid"] for move in moves}), "guest") if moves else "no guest"
        lines.append(f"{made} {count(len(writes), 'change')}, for which HA {will} move {moved}.")
    if held or (result["drift"] and not (writes and run.check_mode)):
        lines.append("The cluster still differs from the policy where the lines above say so.")
    if writes and run.check_mode:
        return Summary(lines, after_check(run))
    if not lines:
        return Summary(["The cluster matches the policy."], "Nothing needs doing.")
    return Summary(lines, f"Check the result with {command('audit')}.")


def _written_before_failing(run: Run) -> Summary:
    if run.check_mode or not (run.value("changed") and (writes := run.value("writes"))):
        return Summary()
    named = (" ".join(filter(None, (one["action"], one["kind"], one["name"]))) for one in writes)
    return Summary([f"Made {count(len(writes), 'change')} first: {listing(named)}."])


def after_check(run: Run) -> str:
    if plan := run.value("plan_file"):
        return f"To do this and no more, run without --check, with -e evenkeel_plan_file={plan}"
    return "To do this, run without --check."


def rollout(run: Run) -> Summary:
    if run.check_mode and not run.failed:
        lines = ["That is the plan. Nothing was written."] if run.last("rollout_step") else []
        return Summary(lines, after_check(run))
    # Drills or an upgrade that failed since may have changed where it stands.
    calls = (call for call in reversed(run.calls) if call.failed or not run.failed)
    if not (result := next((call.result for call in calls if "rollout" in call.result), None)):
        return Summary(list(_drills(run)))
    status, lines = result["rollout"], [result["summary"], *_drills(run)]
    if status["observing"]:
        end = run.value("run_again_after") or "the observation"
        return Summary(lines, f"Run this playbook again after {end}.")
    if status["finished"]:
        return Summary(lines, _AFTER_ROLLOUT)
    plan = run.value("plan_file")
    bound = f" To do what is planned and no more, add -e evenkeel_plan_file={plan}" if plan else ""
    limit = "evenkeel_steps" if status["done"] else "tags"
    return Summary(lines, f"Go on with step {status['step']}: run this without {limit}.{bound}")


def demo(run: Run) -> Summary:
    summary = rollout(run)
    if run.check_mode:
        return Summary(summary.happened, "Run it without --check.")
    return Summary(summary.happened, "Open the report, then follow docs/getting-started.md.")


def drill(run: Run) -> Summary:
    lines = list(_drills(run))
    if any(one["status"] == "simulated" for one in run.value("outcomes") or ()):
        return Summary(lines, "To run a simulated drill live, name it in evenkeel_drills.")
    return Summary(lines, "Repeat the drills when nodes or rules have changed.")


def _drills(run: Run) -> Iterator[str]:
    outcomes = run.value("outcomes") or ()
    width = max((len(one["name"]) for one in outcomes), default=0)
    statuses = [_DRILL_STATUS[one["status"]] for one in outcomes]
    if outcomes:
        yield "Drills:"
    for one, status in zip(outcomes, statuses, strict=True):
        yield f"  {one['name']:{width}}  {status:{max(map(len, statuses))}}  {one['summary']}"


def rollback(run: Run) -> Summary:
    if not (result := run.last("rollout_rollback")):
        return _written_before_failing(run)
    if run.check_mode:
        lines = ["Nothing was written. A real run would end like this:", result["summary"]]
        return Summary(lines, after_check(run))
    if "exact" not in result:
        step = "Remove the cause. Then run `apply` or `rollout` with evenkeel_balancer_on=true."
    elif result["skipped_writes"]:
        step = f"Look at the {count(len(result['skipped_writes']), 'skipped write')} above."
    else:
        step = f"Check the result with {command('audit')}."
    return Summary([result["summary"]], step)


def guard(run: Run) -> Summary:
    if not (result := run.last("balancer_guard")):
        return Summary()
    if result["alarms"]:
        step = f"Look at each guest. {command('explain -e explain_guest=ID')} shows its moves."
        return Summary([result["summary"], *result["alarms"]], step, tells_failure=True)
    lines = [result["summary"], "No guest needs a pin, and no probe fails."]
    return Summary(lines, "Run this every ten minutes.")


def rebalance(run: Run) -> Summary:
    if not (result := run.last("rebalance")):
        only_planned = run.check_mode or run.value("plan", "rebalance")
        moves = [] if only_planned else run.value("moves", "rebalance")
        return Summary([f"It had completed {count(len(moves), 'move')}."] if moves else [])
    if result["held_back"]:
        step = "Run this again when nothing holds it back."
    elif plan := result.get("plan_file"):
        step = f"To make these moves, add -e rebalance_level=approved -e rebalance_plan_file={plan}"
    elif run.check_mode and result["moves"]:
        step = "To make these moves, run without --check."
    elif result["obstacles"]:
        step = "To get further, remove what the lines above name as in the way."
    elif result["reached"] is False and result["moves"]:
        step = "The target is not reached yet. Run this again once the cluster has been quiet."
    else:
        step = "Nothing needs doing."
    return Summary([result["summary"]], step)
