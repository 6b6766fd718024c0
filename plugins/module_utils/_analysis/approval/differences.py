"""How what a run is about to do differs from its plan, in lines for whoever has to decide."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from ..._model.cluster import Cluster
from ..._model.phrases import duration, listing
from . import impacts
from .plan import ChangePlan, Impact
from .wording import changes_text, impact_text, subject_text, values_text
from .writes import EXISTS, MEMBER, STOP, ApprovedWrites, FieldChange, field_changes, writes_between


def in_age(plan: ChangePlan, now: int, max_age: int) -> Iterator[str]:
    if now - plan.made > max_age and not plan.is_empty:
        yield (
            f"It is {_days(now - plan.made)} old, and evenkeel_plan_max_age is {_days(max_age)}."
        )


def in_change(plan: ChangePlan, have: Cluster, want: Cluster) -> Iterator[str]:
    """What would be written, and what that would do to guests, beyond the plan."""
    approved = ApprovedWrites(plan)
    changes = [c for c in field_changes(writes_between(have, want)) if not approved.protects(c)]
    extra = [change for change in changes if not approved.holds(change, have)]
    for subject, some in _by_subject(extra):
        planned = [
            f"{one.field} {values_text(one, values)}"
            for one in some
            if subject != STOP
            and one.field != EXISTS
            and not one.field.startswith(MEMBER)
            and len(values := approved.values_of(subject, one.field)) > 1
        ]
        instead = f" The plan has {'; '.join(planned)}." if planned else ""
        what = f"{subject_text(subject, have.label)}: {changes_text(some, have.label)}"
        yield f"Not in the plan: {what}.{instead}"
    yield from _in_guests(plan, have, {change.sid for change in changes if change.sid})
    if changes:
        yield from in_impacts(plan, have, impacts.of_policy(have, want))


def in_outcome(
    plan: ChangePlan, end: Cluster, kinds: Collection[str] | None = None
) -> Iterator[str]:
    """What the plan holds and the run would leave undone."""
    for subject, some in _by_subject(ApprovedWrites(plan).unmade(end, kinds)):
        what = f"{subject_text(subject, end.label)}: {changes_text(some, end.label)}"
        yield f"In the plan, but no longer asked for: {what}."


def in_impacts(plan: ChangePlan, cluster: Cluster, coming: Sequence[Impact]) -> Iterator[str]:
    for impact in impacts.unnamed(plan.impacts, coming):
        yield f"Not in the plan: {cluster.label(impact.sid)} would {impact_text(impact)}."
    yield from _in_guests(plan, cluster, {impact.sid for impact in coming})


def in_reboots(plan: ChangePlan, reboot: str) -> Iterator[str]:
    if plan.reboot not in (None, reboot):
        yield f"The plan has reboot: {plan.reboot}, and this run has {reboot}."


def in_tasks(plan: ChangePlan, tasks: Mapping[str, str]) -> Iterator[str]:
    if plan.tasks is not None and plan.tasks.get("sha256") != tasks.get("sha256"):
        then, now = (
            f"{one['name']} (sha256 {one['sha256'][:12]})" if one else "none"
            for one in (plan.tasks, tasks)
        )
        yield f"The plan's tasks are {then}, and this run's are {now}."


def in_nodes(plan: ChangePlan, nodes: Iterable[str]) -> Iterator[str]:
    if extra := sorted(set(nodes).difference(plan.nodes)):
        yield f"Not in the plan: taking {listing(extra, len(extra))} out of service."


def in_packages(plan: ChangePlan, node: str, pending: Mapping[str, str]) -> Iterator[str]:
    if plan.packages is None:
        return
    approved = plan.packages.get(node, {})
    for name, version in pending.items():
        if approved.get(name) != version:
            instead = f" The plan has {approved[name]}." if name in approved else ""
            yield f"Not in the plan: {name} {version} on {node}.{instead}"


def in_rollout_options(
    plan: ChangePlan, last_step: int, drills: Collection[str], drill_node: str
) -> Iterator[str]:
    if last_step > (plan.last_step or 0):
        yield f"The plan ends with step {plan.last_step}, and this run with step {last_step}."
    if extra := [name for name in drills if name not in plan.drills]:
        yield f"Not in the plan: the live drill {listing(extra)}."
    elif drills and drill_node and plan.drill_node not in (None, drill_node):
        yield f"The plan has the drills on {plan.drill_node}, and this run on {drill_node}."


def in_pilot(
    plan: ChangePlan, cluster: Cluster, selected: Collection[str], movable: Collection[str]
) -> Iterator[str]:
    """For a pilot that the policy names. One that was chosen by load is simply the plan's."""
    if extra := set(selected).difference(plan.pilot):
        yield f"Not in the plan: {cluster.labels(extra, len(extra))} in the pilot."
    if gone := set(plan.pilot).intersection(movable).difference(selected):
        yield f"In the plan, but no longer in the pilot: {cluster.labels(gone, len(gone))}."


def _in_guests(plan: ChangePlan, cluster: Cluster, sids: Collection[str]) -> Iterator[str]:
    for sid in sorted(plan.guests.keys() & cluster.guests.keys() & set(sids)):
        then, now = plan.guests[sid], impacts.known_guest(cluster.guests[sid])
        if not impacts.is_same_guest(then, now):
            sign = "another UUID" if then.name == now.name else f"the name {now.name}"
            sign = sign if now.name else "no name at present"
            yield f"{sid} is not the guest that the plan names ({then.name}): it has {sign}."


def _by_subject(
    changes: Iterable[FieldChange],
) -> Iterator[tuple[tuple[str, str], list[FieldChange]]]:
    return ((subject, list(some)) for subject, some in groupby(changes, lambda c: c.subject))


def _days(seconds: int) -> str:
    days, rest = divmod(seconds, 86400)
    return f"{days} d {duration(rest)}".removeprefix("0 d ").removesuffix(" 0 s")
