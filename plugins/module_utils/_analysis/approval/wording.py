"""A plan in words. A job in AWX keeps no files, so nothing here is cut short."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from ..._model.clock import time_text
from ..._model.cluster import Cluster
from ..._model.config import AUTO_REBALANCE
from ..._model.phrases import count
from ..._model.report import ReportSection, StepReport
from .plan import ACTIONS, ROLLOUT, ChangePlan, Impact, PlannedWrite
from .writes import CRS, EXISTS, MEMBER, STOP, FieldChange, Subject, field_changes

Label = Callable[[str], str]

_ACTIONS = {"move": "move", "restart": "restart", "shutdown": "be shut down", "start": "be started"}
_CAUSES = {"policy": "because of the policy", "drain": "in a drain", "drills": "in the drills"}
_REBOOTS = {
    "never": "No node is rebooted.",
    "always": "Each node is rebooted.",
    "if_needed": "A node is rebooted if it needs that.",
    "by_tasks": "The tasks reboot each node.",
}
_NAMES_IN_A_LINE = 10  # AWX cuts long lines short


def plan_lines(plan: ChangePlan, cluster: Cluster) -> Iterator[str]:
    report = _report(plan, cluster)
    yield report.summary
    yield from (f"  {note}" for note in report.notes)
    for table in report.tables:
        yield f"  {table['title']}:"
        yield from (f"    {': '.join(row)}" for row in table["rows"])


def plan_section(plan: ChangePlan, cluster: Cluster) -> dict[str, Any]:
    summary = "A run that is bound to this plan does what the plan says, and no more."
    section = ReportSection(f"Plan {plan.id}", summary, [_report(plan, cluster).as_dict()])
    return {**section.as_dict(), "id": plan.id, "policy_hash": plan.policy_hash}


def subject_text(subject: Subject, label: Label) -> str:
    kind, name = subject
    return name if subject in (CRS, STOP) else f"{kind} {label(name)}"


def changes_text(changes: Sequence[FieldChange], label: Label) -> str:
    """Of one object."""
    existence = next((one for one in changes if one.field == EXISTS), None)
    if changes[0].subject == STOP:
        return "lift it"
    if existence and not existence.new:
        return "delete"
    members = [one for one in changes if one.field.startswith(MEMBER)]
    parts = [
        f"{one.field} {values_text(one, [one.new] if existence else [one.old, one.new])}"
        for one in changes
        if one is not existence and not one.field.startswith(MEMBER)
    ]
    for verb, gained in (("gains", True), ("loses", None)):
        if sids := [str(one.sid) for one in members if one.new is gained]:
            parts.append(f"{verb} {', '.join(map(label, sids))}")
    return "; ".join(["create", *parts] if existence else parts)


def values_text(change: FieldChange, values: Iterable[Any]) -> str:
    def spelled(value: Any) -> str:
        if isinstance(value, Mapping):
            return ",".join(f"{node}:{rank}" if rank else node for node, rank in value.items())
        if value is None:
            return "0" if change.field == AUTO_REBALANCE else "unset"
        return str(value).lower() if isinstance(value, bool) else str(value)

    return " -> ".join(map(spelled, values))


def impact_text(impact: Impact) -> str:
    where = f" on {impact.source}" if impact.source else ""
    if impact.target:
        where = f" from {impact.source} to {impact.target}"
        if impact.action == "restart":
            where = f" on its way{where}"
    return f"{_ACTIONS[impact.action]}{where}, {_CAUSES[impact.cause]}"


def _report(plan: ChangePlan, cluster: Cluster) -> StepReport:
    name = f"{plan.label} ({plan.cluster})" if plan.label else plan.cluster or "this node"
    made = f", made {time_text(cluster, plan.made)}" if plan.made else ""
    summary = f"Plan {plan.id}: {plan.kind} on {name}{made}."
    report = StepReport(plan.kind, status="planned", summary=summary)
    report.notes = list(_facts(plan))
    label = cluster.label
    for step, writes in groupby(plan.writes, key=lambda write: write.step):
        title = f"Writes of step {step}" if step else "Writes"
        report.table(title, ["Object", "Change"], write_rows(writes, label))
    pilot = _in_lines(map(label, plan.pilot))
    report.table("The pilot", ["Guests"], ([line] for line in pilot))
    report.table("Guests", ["Guests", "What happens"], _impact_rows(plan.impacts, label))
    packages = (
        (node, line)
        for node, versions in (plan.packages or {}).items()
        for line in _in_lines(f"{name} {version}" for name, version in versions.items())
    )
    report.table("Packages", ["Node", "Packages"], packages)
    return report


def _facts(plan: ChangePlan) -> Iterator[str]:
    yield f"The cluster's CA: {plan.identity or 'unknown'}"
    if plan.policy_hash:
        yield f"The policy's hash: {plan.policy_hash}"
    if plan.is_empty:
        yield "There is nothing to change."
    elif not plan.impacts:
        aside = " What the balancer may do is no part of a plan." * _frees_balancer(plan)
        yield f"It moves, restarts, shuts down and starts no guest.{aside}"
    yield from node_facts(plan)
    if plan.kind == ROLLOUT:
        yield f"It covers the steps up to {plan.last_step}."
        yield "While the balancer is on, it may move any guest whose pin is lifted."
        if plan.tuning:
            yield f"Tuning: {plan.tuning['reason']}"
        where = f", on {plan.drill_node}" if plan.drill_node else ""
        yield f"Live drills: {', '.join(plan.drills) or 'none'}{where}."


def _frees_balancer(plan: ChangePlan) -> bool:
    return any(AUTO_REBALANCE in (one.after or {}) for one in plan.writes)


def node_facts(plan: ChangePlan) -> Iterator[str]:
    if plan.nodes:
        yield f"{count(len(plan.nodes), 'node')}, one at a time: {', '.join(plan.nodes)}."
        if plan.kind == ROLLOUT:
            yield "They are upgraded first, to the 9.x that their repositories offer at that time."
        if plan.reboot:
            yield _REBOOTS[plan.reboot]
        if plan.tasks:
            yield f"The tasks: {plan.tasks['name']}, sha256 {plan.tasks['sha256']}"
        yield "The balancer is paused meanwhile. Guests that are shut down are started again."


def write_rows(writes: Iterable[PlannedWrite], label: Label) -> Iterator[tuple[str, str]]:
    """Resources that follow each other with the same change share a row."""
    texts = (
        (write, changes_text(changes, label))
        for write in writes
        if (changes := list(field_changes([write])))
    )
    for (kind, text), alike in groupby(texts, key=lambda pair: (pair[0].kind, pair[1])):
        names = [write.name for write, _text in alike]
        if kind == "resource":
            yield from ((f"resource {line}", text) for line in _in_lines(map(label, names)))
        else:
            yield from ((subject_text((kind, name), label), text) for name in names)


def _impact_rows(impacts: Iterable[Impact], label: Label) -> Iterator[tuple[str, str]]:
    alike: dict[str, list[str]] = {}
    for impact in sorted(impacts, key=lambda one: (ACTIONS.index(one.action), not one.source)):
        verb = "will" if impact.source else "may"
        alike.setdefault(f"{verb} {impact_text(impact)}", []).append(label(impact.sid))
    yield from ((line, text) for text, labels in alike.items() for line in _in_lines(labels))


def _in_lines(names: Iterable[str]) -> Iterator[str]:
    items = list(names)
    for first in range(0, len(items), _NAMES_IN_A_LINE):
        yield ", ".join(items[first : first + _NAMES_IN_A_LINE])
