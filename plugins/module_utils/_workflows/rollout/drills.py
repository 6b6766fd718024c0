"""The live drills, in the phases between which the role runs a shell or the user's tasks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..._analysis.approval.impacts import of_drills
from ..._analysis.approval.plan import ROLLOUT
from ..._analysis.capacity.failover import loss_of
from ..._analysis.rollout import drill_outcome, drill_plan
from ..._analysis.rollout.drill_forecast import MOST_MOVES, busiest_node, simulated
from ..._analysis.rollout.drill_plan import DrillState, check_order, check_safe
from ..._analysis.rollout.gates import check_health, check_nobody_else_at_work
from ..._analysis.rollout.rollback_switch import check_can_return
from ..._api.tasks import read_start_times
from ..._model.claims import CONFLICTS, DRILL
from ..._model.cluster import Cluster
from ..._model.errors import RefusedError
from ..._model.load import cluster_imbalance
from ..._model.notes import Pause
from ..._model.phrases import duration
from ..._model.report import ReportSection, StepReport
from ..._model.scheduler.forecast import forecast
from ..._operations.files.report import save_section
from ..._operations.module.run_id import this_run
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster
from ..._operations.read.lists import cluster_time
from ..._operations.read.observe import observe
from ..._operations.read.waiting import wait_for_cluster, wait_until_settled, wait_until_steady
from ..._operations.write.claims import (
    Rivals,
    claiming,
    released_afterwards,
    with_own_claim,
    without_own_claim,
)
from ..._operations.write.notes import update_notes
from ..._operations.write.pause import resume_balancer, with_pause, without_pause
from ..._policy.options import LONG_TIMEOUT, Options
from ..._policy.parse import parse_policy
from ..approval import Approval
from ..maintenance.window import open_window
from ..maintenance.window_close import close_window
from .rollback import there_and_back
from .state_file import load_state
from .writer import RolloutWriter

OWNER = "drill"


class Drill:
    def __init__(self, session: Session, params: Mapping[str, Any]) -> None:
        self.session, self.params = session, params
        self.policy = parse_policy(params["policy"])
        self.order = drill_plan.parse_drill_order(params["drills"] or {})
        self.timeout = Options(params, "evenkeel_").duration("timeout", LONG_TIMEOUT)
        self.exercise = DrillState.resumed(params["exercise"])
        self.live = () if session.check_mode else self.order.live
        self.approval = Approval.given(session, ROLLOUT)

    def begin(self) -> None:
        """Make every refusal before the first drill."""
        session = self.session
        cluster = read_cluster(session, "details")
        check_order(cluster, self.order)
        approved = self.approval and self.approval.plan.drill_node
        node = self.exercise.node = self.order.node_in(cluster) or approved or busiest_node(cluster)
        self._check_approved(cluster)
        if self.order.live:
            session.require("write_options", "write_ha", "journal")
            check_health(cluster, self.policy)
            check_nobody_else_at_work(cluster)
        if drill_plan.ROLLBACK in self.order.live:
            check_can_return(cluster, load_state(session, cluster))
        if drill_plan.NODE_LOSS in self.order.live:
            loss = loss_of(cluster, [node], self.policy.failover)
            check_safe(cluster, self.policy, loss, self.order.accept_outage)
            if session.clock.answering == node:
                session.warn(f"{node} answers the API. List another node in api_host as well.")
        if self.live:
            self._claim(cluster.time or 0)

    def drained(self) -> None:
        cluster = read_cluster(self.session)
        self._conclude(
            drill_outcome.drain_report(cluster, self.exercise.node, self.params["drain"])
        )

    def window(self) -> None:
        if wait_until_settled(self.session, self.timeout).disarmed:
            raise RefusedError("Somebody else has disarmed HA. Run the drill once it is armed.")
        open_window(self.session, "freeze", self.timeout, OWNER)
        unprotected = duration(close_window(self.session, self.timeout)["unprotected_seconds"] or 0)
        summary = f"The window opened and closed, with {unprotected} without failover."
        self._conclude(StepReport(drill_plan.WINDOW, summary=summary))

    def before_loss(self) -> None:
        exercise = self.exercise
        wait_until_settled(self.session, self.timeout)
        cluster = read_cluster(self.session, "details")
        check_health(cluster, self.policy)
        self._check_approved(cluster)
        loss = loss_of(cluster, [exercise.node], self.policy.failover)
        check_safe(cluster, self.policy, loss, self.order.accept_outage)
        exercise.cut_at = cluster.time or 0
        exercise.recovered = dict(loss.recovered)
        exercise.stranded, exercise.outside_ha = list(loss.stranded), list(loss.outside_ha)
        self.session.say(
            f"Without {exercise.node}, HA should recover"
            f" {cluster.labels(loss.recovered) or 'nobody'}."
        )

    def after_loss(self) -> None:
        session, exercise = self.session, self.exercise
        cluster = wait_for_cluster(
            session,
            f"HA to recover the guests of {exercise.node}",
            lambda seen: drill_outcome.recovery_pending(seen, exercise),
            self.timeout,
        )
        agent = cluster.agents.get(exercise.node)
        last_heard = max(exercise.cut_at, agent.timestamp or 0 if agent else 0)
        starts: dict[str, int] = {}
        for name in {cluster.guests[sid].node for sid in exercise.recovered} - {exercise.node}:
            starts |= read_start_times(session.client, name, last_heard)
        now = cluster_time(session)
        running_at = max((starts.get(sid) or now for sid in exercise.recovered), default=last_heard)
        self._conclude(drill_outcome.loss_report(cluster, exercise, running_at - last_heard))

    def after_return(self) -> None:
        wait_until_steady(self.session, self.timeout)
        cluster = wait_until_settled(self.session, self.timeout)
        self.session.say(f"{self.exercise.node} is back.")
        were_there = [sid for sid in self.exercise.outside_ha if sid in cluster.guests]
        if down := [sid for sid in were_there if not cluster.guests[sid].running]:
            self.session.warn(f"Outside HA and still down: {cluster.labels(down)}. Start them.")

    def balance(self) -> None:
        session = self.session
        cluster = without_pause(wait_until_settled(session, self.timeout), OWNER, this_run())
        if not cluster.crs.balancing:
            session.say("The balancer is off, so this drill has nothing to watch.")
            return
        ahead = forecast(cluster, max_moves=MOST_MOVES)
        since = cluster_time(session)
        resume_balancer(session, OWNER, this_run())
        if ahead.migrations:
            session.say(drill_outcome.time_to_settle(ahead, cluster.crs))
        timeout = self.timeout + drill_outcome.seconds_of_holding(cluster)
        cluster = wait_for_cluster(
            session, "the balancer to settle", drill_outcome.balancing_pending, timeout
        )
        seen = observe(session, since, policy=self.policy)
        imbalance = cluster_imbalance(cluster)
        self._conclude(drill_outcome.balance_report(ahead, seen, imbalance))

    def rollback(self) -> None:
        resume_balancer(self.session, OWNER, this_run())
        writer = RolloutWriter(self.session, wait_until_settled(self.session, self.timeout))
        with released_afterwards(writer.release):
            report = there_and_back(writer, self.timeout)
        self._conclude(report)

    def end(self) -> None:
        session, live = self.session, self.exercise.accounts

        def released(cluster: Cluster) -> Cluster:
            return without_pause(without_own_claim(cluster, DRILL), OWNER, this_run())

        if self.live and update_notes(session, released).changed:
            session.say("The balancer's pause has ended.")
        if not self.params["simulate"]:
            return
        cluster = read_cluster(session, "details")
        state = load_state(session, cluster)
        accounts = simulated(cluster, self.policy, state, self.exercise.node, live)
        for report in accounts:
            if report.name not in live:
                session.say(f"Simulated, {report.name}: {report.summary}")
        self._report(cluster, accounts)

    def _check_approved(self, cluster: Cluster) -> None:
        if self.approval:
            coming = list(of_drills(cluster, self.order.live, self.exercise.node))
            self.approval.refuse(self.approval.in_impacts(cluster, coming))

    def _claim(self, now: int) -> None:
        def claimed(cluster: Cluster) -> Cluster:
            check_nobody_else_at_work(cluster)
            cluster = with_own_claim(cluster, DRILL, OWNER, now)
            return with_pause(cluster, Pause(OWNER, this_run(), now))

        with claiming(self.session, Rivals(CONFLICTS[DRILL]), claimed) as made:
            if made.changed:
                self.session.say("The balancer is paused, so that only HA moves guests.")

    def _conclude(self, report: StepReport) -> None:
        self.exercise.accounts[report.name] = report
        self._report(read_cluster(self.session), list(self.exercise.accounts.values()))
        if report.status == "failed":
            raise RefusedError(f"The {report.name} drill failed. {report.summary}")
        for line in [*report.notes, report.summary]:
            self.session.say(line)

    def _report(self, cluster: Cluster, accounts: list[StepReport]) -> None:
        rows = outcome_rows(accounts)
        self.session.keep(outcomes=rows)
        if not self.session.check_mode:
            summary = f"{len(self.exercise.accounts)} of {len(drill_plan.DRILLS)} drills ran live."
            section = ReportSection("Drills", summary, rows).as_dict()
            save_section(self.session, cluster, "drills", section)


def outcome_rows(accounts: list[StepReport]) -> list[dict[str, Any]]:
    return [replace(one, name=one.name.replace("_", " ")).as_dict() for one in accounts]


PHASES = {
    phase.__name__: phase
    for phase in (
        Drill.begin,
        Drill.drained,
        Drill.window,
        Drill.before_loss,
        Drill.after_loss,
        Drill.after_return,
        Drill.balance,
        Drill.rollback,
        Drill.end,
    )
}


def run_drill(session: Session, params: Mapping[str, Any]) -> dict[str, Any]:
    drill = Drill(session, params)
    try:
        if not session.check_mode or params["phase"] in ("begin", "end"):
            PHASES[params["phase"]](drill)
    finally:
        session.keep(exercise=drill.exercise.as_dict(), live=list(drill.live))
    return {}
