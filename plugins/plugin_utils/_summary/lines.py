"""The last lines of every playbook: what happened, what is next, and where the report is."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from ...module_utils._model.phrases import count, listing
from . import balancing, looking, maintenance
from .run import HIDDEN, Run, Summary

SUMMARIES: Mapping[str, Callable[[Run], Summary]] = {
    summary.__name__: summary
    for summary in (
        *(looking.audit, looking.capacity, looking.compare_lab, looking.explain, looking.export),
        *(looking.monitor, looking.rehearse),
        *(balancing.apply, balancing.demo, balancing.drill, balancing.guard, balancing.rebalance),
        *(balancing.rollback, balancing.rollout),
        *(maintenance.arm, maintenance.disarm, maintenance.maintenance_window, maintenance.drain),
        *(maintenance.undrain, maintenance.rolling_maintenance, maintenance.upgrade),
        maintenance.recover,
    )
}
MOST_LINES = 12  # of one message
_MOST_CLUSTERS = 20
# To run these again would repeat the user's own tasks.
_WITH_USERS_TASKS = ("maintenance_window", "rolling_maintenance")


def cluster_lines(playbook: str, run: Run) -> list[str]:
    if {call.plugin for call in run.calls} == {HIDDEN}:
        outcome = "failed" if run.failed else "succeeded"
        return [f"The run {outcome}, and no_log hides its results.", "Next: Read the recap below."]
    summary = SUMMARIES[playbook](run)
    lines, step = _shortened(summary.happened), summary.next
    if run.failed and not summary.tells_failure:
        lines = [*lines, *_failures(run)]
        again = "" if playbook in _WITH_USERS_TASKS else ", then run this playbook again"
        step = f"Deal with that error{again}."
    elif not lines:
        lines, step = ["No task that does the work has run."], "Run it without tags."
    report = run.value("report")
    return [*lines, f"Next: {step}", *([f"The report is {report}"] if report else [])]


def fleet_lines(
    done: Sequence[str], failed: Sequence[str], waiting: Sequence[str], goes_on: bool
) -> list[str]:
    """For all batches so far."""
    groups = {"Failed": failed, "Still to come" if goes_on else "Not started": waiting}
    total = count(len(done) + len(failed) + len(waiting), "cluster")
    told = (f"{what}: {listing(names, _MOST_CLUSTERS)}." for what, names in groups.items() if names)
    return [" ".join([f"The playbook succeeded on {len(done)} of {total}.", *told])]


def _failures(run: Run) -> Iterator[str]:
    """The first is the cause. The later ones say what could not be put back."""
    messages = [str(call.result.get("msg")) for call in run.calls if call.failed]
    cause = messages[0] if messages else f"See the error of {listing(run.failed_hosts)}, above."
    yield from _shortened(f"Failed: {cause}".splitlines())
    for message in dict.fromkeys(one for one in messages if one != cause):
        yield from _shortened(message.splitlines())


def _shortened(lines: Sequence[str]) -> list[str]:
    """The last line stays, since a list of causes ends with their remedy."""
    if len(lines) <= MOST_LINES:
        return list(lines)
    kept = MOST_LINES - 2
    return [*lines[:kept], f"... {len(lines) - kept - 1} more lines, above", lines[-1]]
