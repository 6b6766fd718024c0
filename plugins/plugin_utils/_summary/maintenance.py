"""The summaries of the playbooks that disarm HA, or take nodes out of service."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._model.drained import undrain_command
from ...module_utils._model.notes import ARM
from ...module_utils._model.phrases import count, duration, listing
from .balancing import after_check
from .run import Result, Run, Summary, command

_MOST_NODES = 32
_AUDIT = f"Check that failover fits, with {command('audit')}."
_NOTHING = "Nothing needs doing."


def disarm(run: Run) -> Summary:
    if not run.last("maintenance_window"):
        return Summary()
    if run.check_mode:
        return Summary(["HA would be disarmed, and stay so."], after_check(run))
    return Summary(
        ["HA is disarmed, and stays so: no guest is recovered if its node fails."],
        f"Do the work, then run `{ARM}`.",
    )


def arm(run: Run) -> Summary:
    if not (result := run.last("maintenance_window")):
        return Summary()
    if not result["closed"]:
        return Summary(["HA was armed already."], _NOTHING)
    return Summary(["HA would be armed."], after_check(run)) if run.check_mode else _armed(result)


def maintenance_window(run: Run) -> Summary:
    if not run.last("maintenance_window", "open"):
        return Summary()
    if run.check_mode:
        return Summary(["HA would be disarmed while the tasks run."], after_check(run))
    closing = run.last("maintenance_window", "closed")
    lines = [] if run.failed else ["The tasks have run."]
    if closing.get("closed"):
        armed = _armed(closing)
        return Summary([*lines, *armed.happened], armed.next)
    if run.failed and not closing:
        return Summary()
    lines.append("This run did not arm HA, since the disarm was not its own.")
    return Summary(lines, f"If HA is still disarmed when all work is done, run `{ARM}`.")


def _armed(result: Result) -> Summary:
    seconds = result["unprotected_seconds"]
    lines = ["HA is armed." if seconds is None else f"HA is armed again after {duration(seconds)}."]
    if odd := [*result.get("differences", ()), *result.get("frozen", ())]:
        lines.append(f"Not as before the window: {listing(odd)}.")
        return Summary(lines, "Look at those guests, as the warnings above say.")
    return Summary(lines, _NOTHING)


def rolling_maintenance(run: Run) -> Summary:
    if not (plan := run.last("maintenance_node", "begin")):
        return Summary()
    if not (order := plan["order"]):
        return Summary(["No node is left to work on."], _NOTHING)
    if run.check_mode:
        return Summary([f"Would work on {_nodes(order)}, in that order."], after_check(run))
    # A node also returns when its drain is undone, but then it has not been verified.
    verified = dict(zip(order, run.results("maintenance_node", "verify"), strict=False))
    returned = [one["node"] for one in run.results("maintenance_node", "return")]
    done = [node for node in returned if node in verified]
    lines = [f"Done and back in service: {_nodes(done) or 'no node'}."]
    if rebooted := [node for node, result in verified.items() if result["rebooted"]]:
        lines.append(f"Rebooted: {_nodes(rebooted)}.")
    if left := [node for node in order if node not in done]:
        lines.append(f"Not done: {_nodes(left)}.")
    return Summary([*lines, *_not_returned(run, "maintenance_node")], _AUDIT)


def upgrade(run: Run) -> Summary:
    chosen = run.last("maintenance_upgrade", "choose")
    if chosen and not chosen["nodes"]:
        return Summary(["No node needs an upgrade."], _NOTHING)
    work, confirmed = rolling_maintenance(run), run.last("maintenance_upgrade", "confirm")
    if not confirmed:
        return work
    lines = [*work.happened, f"They run {listing(sorted(set(confirmed['versions'].values())))}."]
    if old := confirmed["old_ceph_daemons"]:
        return Summary(lines, f"Restart the old Ceph daemons on {_nodes(sorted(old))}.")
    return Summary(lines, work.next)


def drain(run: Run) -> Summary:
    if not (chosen := run.last("drain_step", "choose")):
        return Summary()
    if not chosen["nodes"]:
        step = f"When the work is done, run {command('undrain')} with the same drain_nodes."
        return Summary(["Those nodes are drained already."], step)
    if not (order := run.last("drain_step", "begin").get("order")):
        return Summary()
    if run.check_mode:
        return Summary([f"Would drain {_nodes(order)}."], after_check(run))
    done = order[: len(run.results("drain_step", "empty"))]
    lines = [f"Drained, and out of service until `undrain`: {_nodes(done)}."] if done else []
    if left := order[len(done) :]:
        lines.append(f"Not emptied: {_nodes(left)}.")
    return Summary(lines, f"When the work is done, run `{undrain_command(','.join(done))}`.")


def undrain(run: Run) -> Summary:
    if not (chosen := run.last("drain_step", "choose")):
        return Summary()
    if not (due := chosen["nodes"]):
        return Summary(["No node had to be brought back."], _NOTHING)
    if run.check_mode:
        return Summary([f"Would bring {_nodes(due)} back into service."], after_check(run))
    done = [one["node"] for one in run.results("drain_step", "return")]
    lines = [f"Back in service: {_nodes(done)}."] if done else []
    if left := [node for node in due if node not in done]:
        lines.append(f"Not brought back: {_nodes(left)}.")
    return Summary([*lines, *_not_returned(run, "drain_step")], _AUDIT)


def recover(run: Run) -> Summary:
    if run.failed or not (result := run.last("maintenance_recover")):
        return Summary()
    verb = "Would undo" if run.check_mode else "Undone"
    lines = [f"{verb}: {what}." for what in result["recovered"]]
    lines = lines or ["No run of ours had left anything to recover."]
    lines += [f"Left alone: {what}" for what in result["left_alone"]]
    if run.check_mode and result["recovered"]:
        return Summary(lines, after_check(run))
    if result["left_alone"]:
        return Summary(lines, "End what was left alone, if nobody needs it any more.")
    return Summary(
        lines, "Run the interrupted playbook again." if result["recovered"] else _NOTHING
    )


def _not_returned(run: Run, module: str) -> Iterator[str]:
    if sids := [
        sid for one in run.results(module, "return") for sid in one.get("not_returned", ())
    ]:
        yield f"{count(len(sids), 'guest')} did not go back: {listing(sids)}."


def _nodes(names: Sequence[str]) -> str:
    return listing(names, _MOST_NODES)
