"""A rollout's plan is what its own steps do when they are only simulated, as in check mode."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from ..._analysis.approval import differences, impacts
from ..._analysis.approval.plan import ROLLOUT, ChangePlan, Impact, PlannedWrite
from ..._analysis.approval.writes import writes_between
from ..._analysis.capacity.drain import DrainPlanner
from ..._analysis.rollout.drill_forecast import busiest_node
from ..._analysis.rollout.drill_plan import MAINTENANCE, NODE_LOSS
from ..._analysis.rollout.progress import (
    Span,
    check_allowed_to_go_on,
    next_step,
    reason_to_pass,
    rollout_note,
    with_rollout_reopened,
)
from ..._analysis.rollout.settings import RolloutOptions
from ..._analysis.rollout.wanted import policy_asks_for_balancer
from ..._analysis.safeguards.pilot import Pilot
from ..._analysis.safeguards.pins import sids_of, unpinned
from ..._analysis.safeguards.scope import scope_of
from ..._model.cluster import BALANCER_RELEASE, Cluster
from ..._model.config import crs_text
from ..._model.errors import EvenkeelError
from ..._model.id_ranges import unpack_ids
from ..._model.notes import DRILLS, FIRST_WRITING_STEP, FULL_SCOPE, PILOT
from ..._model.report import StepReport
from ..approval import Approval, max_age, save_plan
from ..change_report import report_change, tell_change
from .change_report import describe_plan
from .step import Step
from .writer import RolloutWriter

Steps = Mapping[int, Callable[[Step], None]]
LAST_READING_STEP = FIRST_WRITING_STEP - 1


class Planning:
    """A run without a plan. In check mode, or if it ends after step 2, it leaves one."""

    def __init__(self, writer: RolloutWriter, settings: RolloutOptions, steps: Steps) -> None:
        self.settings = settings
        self._writer, self._steps = writer, steps
        self.plan_id: str | None = None
        self._number = 0
        self._writes: list[PlannedWrite] = []
        self._impacts: list[Impact] = []

    def before_step(self, number: int) -> None:
        self._number = number

    def after_inventory(self) -> None:
        if not self._writer.session.check_mode and self.settings.span.last > LAST_READING_STEP:
            self.report_ahead(self.settings.span.last)

    def report_ahead(self, last: int, plan_id: str | None = None) -> None:
        """For a run that leaves no plan: its report still says what is about to happen."""
        writer = self._writer
        twin = RolloutWriter(writer.session.silent_check(), writer.cluster)
        twin.state, twin.on_change = writer.state, self.record
        twin.assume(writer.cluster)
        with suppress(EvenkeelError):  # the real step will say what is wrong
            _simulate(twin, self.settings, self._steps, last, False, self.before_step)
            change = describe_plan(writer.session, twin, self._draft(twin, last, False))
            tell_change(writer.session, change)
            report_change(writer.session, writer.cluster, replace(change, plan_id=plan_id))

    def after_steps(self, numbers: list[int], upgrade_due: bool) -> None:
        session, span = self._writer.session, self.settings.span
        ends_early = span.last == LAST_READING_STEP
        checked_all = session.check_mode and len(numbers) > 1
        if not (checked_all or (ends_early and LAST_READING_STEP in numbers and not upgrade_due)):
            return
        if session.check_mode and not (ends_early or upgrade_due):
            self._save(self._writer, span.last, upgrade_due)
            return
        last = DRILLS if ends_early else span.last
        try:
            twin = _rehearsal(self._writer, self.settings, upgrade_due, self.record)
            _simulate(twin, self.settings, self._steps, last, upgrade_due, self.before_step)
        except EvenkeelError as error:
            session.warn(f"There is no plan to approve, since a later step would fail. {error}")
            return
        self._save(twin, last, upgrade_due)

    def record(self, have: Cluster, want: Cluster) -> None:
        self._writes += writes_between(have, want, self._number)
        self._impacts += impacts.with_stand_ins(impacts.of_policy(have, want), want)

    def _draft(self, writer: RolloutWriter, last: int, upgrade_due: bool) -> ChangePlan:
        real, end, order = writer.real_cluster, writer.cluster, self.settings.drills
        note, tuning, pilot = rollout_note(end), writer.state.tuning, writer.state.pilot
        unfinished = next_step(real) <= DRILLS or self._writes
        live = order.live if last == DRILLS and unfinished else ()
        node = None
        if {MAINTENANCE, NODE_LOSS}.intersection(live):
            node = order.node_in(end) or busiest_node(end)
            # The rules and the balancer go by the load, and may bring any of these there.
            free = unpinned(end).union(impact.sid for impact in self._impacts)
            self._impacts += impacts.of_drills(
                replace(real, resources=end.resources), live, node, free
            )
        return ChangePlan(
            ROLLOUT,
            writes=self._writes,
            impacts=[
                *(_upgrade_impacts(real, self.settings) if upgrade_due else ()),
                *self._impacts,
            ],
            nodes=sorted(real.nodes) if upgrade_due else (),
            last_step=last,
            pilot=sorted(sids_of(end, unpack_ids(note.pilot))) if note else (),
            # As text: other programs write 15.0 back as 15.
            pilot_margin=crs_text(pilot.margin) if pilot and pilot.margin is not None else None,
            tuning=tuning and {**tuning, "crs": {k: crs_text(v) for k, v in tuning["crs"].items()}},
            drills=live,
            drill_node=node,
        )

    def _save(self, writer: RolloutWriter, last: int, upgrade_due: bool) -> None:
        session, real = self._writer.session, writer.real_cluster
        draft = self._draft(writer, last, upgrade_due)
        save_plan(session, real, draft, describe_plan(session, writer, draft))
        ahead = (step for step in (PILOT, FULL_SCOPE) if next_step(real) <= step <= last)
        if sum(map(self.settings.observation, ahead)) >= max_age(session):
            session.warn(
                "The observations last longer than this plan is valid. Raise evenkeel_plan_max_age"
                " for the runs that are bound to it."
            )


class Bound:
    """A run with a plan. Each step first simulates the rest, then checks each write against it."""

    def __init__(
        self, writer: RolloutWriter, settings: RolloutOptions, steps: Steps, approval: Approval
    ) -> None:
        plan, cluster, order = approval.plan, writer.cluster, settings.drills
        self.settings = replace(settings, tune=False, approved_pilot=frozenset(plan.pilot))
        self._writer, self._steps, self._approval = writer, steps, approval
        self.plan_id = plan.id
        approval.check_cluster(cluster)
        unfinished = next_step(cluster) <= DRILLS
        if unfinished or settings.balancer_on:
            node = order.node_in(cluster)
            asked = differences.in_rollout_options(plan, settings.span.last, order.live, node)
            approval.refuse(approval.in_use() if unfinished else (), approval.in_age(), asked)
        margin = None if plan.pilot_margin is None else float(plan.pilot_margin)
        pilot = Pilot(frozenset(plan.pilot), not settings.policy.rollout.pilot, margin)
        writer.state = replace(
            writer.state, tuning=plan.tuning, pilot=pilot if plan.pilot else None
        )
        writer.on_change = lambda have, want: approval.refuse(approval.in_change(have, want))

    def before_step(self, number: int) -> None:
        cluster, settings = self._writer.cluster, self.settings
        if number == 1:
            self._approval.announce()
        note = rollout_note(cluster)
        # Judging an observation writes only what protects, and must not wait for a new plan.
        only_judges = note and note.observing_since is not None and settings.span.last == number
        due = reason_to_pass(cluster, settings.span, number) is None and not only_judges
        reopens = settings.balancer_on and number == FIRST_WRITING_STEP
        first = min(FIRST_WRITING_STEP, settings.span.last)
        if (reopens or (due and 1 < first <= number <= FULL_SCOPE)) and not self._writer.simulated:
            self._check_ahead(upgrade_due=False)

    def after_inventory(self) -> None:
        plan = self._approval.plan
        Planning(self._writer, self.settings, self._steps).report_ahead(
            plan.last_step or 0, plan.id
        )

    def after_steps(self, numbers: list[int], upgrade_due: bool) -> None:
        if upgrade_due:
            self._check_ahead(upgrade_due)
        elif DRILLS in numbers and next_step(self._writer.cluster) > DRILLS:
            self._approval.note_finished()

    def _check_ahead(self, upgrade_due: bool) -> None:
        approval, settings, found = self._approval, self.settings, list[str]()
        plan = approval.plan
        twin = _rehearsal(
            self._writer,
            settings,
            upgrade_due,
            lambda *pair: found.extend(approval.in_change(*pair)),
        )
        real = twin.real_cluster

        def before_step(number: int) -> None:
            note = rollout_note(twin.cluster)
            starts_pilot = number == PILOT and note and note.observing_since is None
            if starts_pilot and plan.pilot and settings.policy.rollout.pilot:
                scope = scope_of(twin.cluster, settings.policy, settings.allow_restarts)
                found.extend(differences.in_pilot(plan, real, scope.pilot, scope.movable))

        _simulate(twin, settings, self._steps, plan.last_step or 0, False, before_step)
        # What an earlier step has written is no longer this run's affair.
        note, kinds = rollout_note(real), None
        if note and note.step > FIRST_WRITING_STEP:
            kinds = () if note.at_full_scope else ("options",)
        enrolled = replace(real, resources=twin.cluster.resources)
        coming = list(impacts.of_drills(enrolled, settings.drills.live, plan.drill_node or ""))
        if upgrade_due:
            found[:0] = differences.in_nodes(plan, () if plan.nodes else real.nodes)
            coming += _upgrade_impacts(real, settings)
        approval.refuse(
            found,
            differences.in_outcome(plan, twin.cluster, kinds),
            approval.in_impacts(real, coming),
        )


def plan_keeper(writer: RolloutWriter, settings: RolloutOptions, steps: Steps) -> Planning | Bound:
    if approval := Approval.given(writer.session, ROLLOUT):
        return Bound(writer, settings, steps, approval)
    planning = Planning(writer, settings, steps)
    if writer.session.check_mode:
        writer.on_change = planning.record
    return planning


def _rehearsal(
    writer: RolloutWriter,
    settings: RolloutOptions,
    upgrade_due: bool,
    on_change: Callable[[Cluster, Cluster], None],
) -> RolloutWriter:
    """A writer that only simulates and says nothing, from one fresh reading."""
    twin = RolloutWriter(writer.session.silent_check(), writer.real_cluster)
    twin.state, twin.on_change = writer.state, on_change
    step, note = Step(twin, settings, StepReport("")), rollout_note(twin.cluster)
    if upgrade_due:
        real = twin.read("details", *(["history"] if step.tunes() else []))
        upgraded = {
            name: replace(node, version=max(node.version or (), BALANCER_RELEASE))
            for name, node in real.nodes.items()
        }
        twin.assume(replace(real, nodes=upgraded))
    elif note and (note.observing_since is not None or note.step > DRILLS):
        twin.assume(twin.read("details"))
    else:
        twin.assume(step.healthy_cluster("details"))
    return twin


def _simulate(
    twin: RolloutWriter,
    settings: RolloutOptions,
    steps: Steps,
    last: int,
    tunes_first: bool,
    before_step: Callable[[int], None],
) -> None:
    first = LAST_READING_STEP if tunes_first else FIRST_WRITING_STEP
    for number in range(first, min(last, FULL_SCOPE) + 1):
        before_step(number)
        if settings.balancer_on and number == FIRST_WRITING_STEP:
            asks = policy_asks_for_balancer(settings.policy)
            twin.write(lambda cluster: with_rollout_reopened(cluster, asks))  # noqa: B023
        if reason_to_pass(twin.cluster, Span(1, last), number) is None:
            check_allowed_to_go_on(twin.cluster)
            steps[number](Step(twin, settings, StepReport("")))


def _upgrade_impacts(cluster: Cluster, settings: RolloutOptions) -> list[Impact]:
    planner = DrainPlanner.under(settings.policy, cluster, settings.upgrade_remaining_guests)
    return list(impacts.of_drains(cluster, map(planner.plan, sorted(cluster.nodes))))
