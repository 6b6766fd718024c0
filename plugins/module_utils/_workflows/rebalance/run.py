"""Recommends moves, or makes them one at a time, each judged again on fresh figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..._analysis.planner.moves import Plan, PlannedMove, migrations
from ..._analysis.planner.options import with_expected_load
from ..._analysis.planner.plan import plan_moves, start_planning
from ..._analysis.planner.position import PlanOptions
from ..._analysis.planner.review import StalePlan, review
from ..._analysis.planner.saved import UNNAMED, SavedPlan, dump_plan, parse_plan, plan_id
from ..._analysis.report.change.back_out import of_moves
from ..._analysis.report.rebalance import Record
from ..._analysis.safeguards.rebalancing import awaiting_apply, enrolled_by, reasons_to_wait
from ..._api.ceph import read_recovery
from ..._api.changes import read_changes, read_ha_changes
from ..._model.activity import ClusterChange
from ..._model.claims import REBALANCE
from ..._model.errors import EvenkeelError, RefusedError
from ..._model.notes import Pause
from ..._model.phrases import count
from ..._operations.files.output import cluster_folder, save_json
from ..._operations.module.run_id import is_over, this_run
from ..._operations.module.run_settings import same_cluster
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster, read_details
from ..._operations.read.lists import cluster_time
from ..._operations.write.claims import RenewedClaim, released_afterwards
from ..._operations.write.pause import resume_balancer, with_pause, without_pause
from ..._policy.document import Policy
from ..._policy.published import encode
from ..change_report import only_for_the_report, report_change, save_undoing, tell_change
from .guarded_move import GuardedMove, Timing, unhealthy

OWNER = "rebalance"
_REPLANS = 3  # in a row, without a move between them
_TASK_LAG = 60  # seconds: a migration's task may end after the guest has arrived
_NO_JOURNAL = (
    "Without Sys.Syslog, the quiet period sees tasks and node starts, but not HA's journal."
)


class Rebalancing:
    def __init__(
        self, session: Session, policy: Policy, limits: PlanOptions, timing: Timing
    ) -> None:
        self._session, self._policy, self._timing = session, policy, timing
        self._limits = replace(limits, need_configs=True)
        self._record = Record(acting=not session.check_mode)
        self._cluster = read_cluster(session, "health")
        self._approved = False
        self._held: dict[str, str] = {}
        self._ours: dict[int, int] = {}  # vmid: when our move of it had ended

    def run(self, approved: object = None) -> None:
        """`approved` is a saved plan to carry out. The report is written whatever happens."""
        record = self._record
        label = self._session.params.get("cluster_label") or self._cluster.name
        saved = None if approved is None else parse_plan(approved, label, self._cluster)
        self._session.keep(cluster=label)
        try:
            self._run(saved)
        except EvenkeelError as error:
            record.failure, record.moved_back = str(error), "moved_back" in error.details
            raise
        finally:
            self._session.keep(**record.as_result())
            self._report(saved)
        self._session.say(record.summary)

    def _report(self, saved: SavedPlan | None) -> None:
        record, session, cluster = self._record, self._session, self._cluster
        approved = plan_id(saved.cluster, saved.moves) if saved else None
        with only_for_the_report(session):
            undo = save_undoing(session, cluster, of_moves(cluster, record.moves))
            change = replace(
                record.as_change(cluster, undo),
                plan_id=approved or session.kept.get("plan", {}).get("id"),
                plan_file=session.kept.get("plan_file"),
            )
            if record.moves:
                tell_change(session, change)
            report_change(session, cluster, change, rebalance=record.as_section())

    def _run(self, saved: SavedPlan | None) -> None:
        record, session = self._record, self._session
        record.held_back = self._holds()
        if saved is not None:
            self._adopt(self._checked(saved))
        elif not (record.held_back and record.acting):
            self._adopt(self._planned())
        moves = record.plan.moves if record.plan else ()
        if not record.acting:
            session.changed = bool(moves) and not record.held_back
            if saved is None and record.plan:
                self._save(record.plan)
        elif moves and not record.held_back:
            self._act(moves)
        elif self._own_pause() and (orphan := self._cluster.notes.get(Pause)):
            resume_balancer(session, OWNER, orphan.run)
            self._note("Ended the pause that an earlier run had left behind.")
        if self._approved and record.acting and moves and record.held_back:
            reasons = " ".join(record.held_back)
            raise RefusedError(f"The plan is held back. {reasons} Run it again afterwards.")

    def _adopt(self, plan: Plan) -> None:
        self._record.plan = self._record.latest = plan
        for number, move in enumerate(plan.moves, 1):
            self._session.say(f"{number}. {move}. {move.reason}")
        for obstacle in plan.obstacles:
            self._session.say(obstacle)

    def _save(self, plan: Plan) -> None:
        document = dump_plan(plan)
        by_cluster = {self._session.kept["cluster"] or UNNAMED: document}
        self._session.keep(plan=document, published=encode({"rebalance_plan": by_cluster}))
        if plan.moves:
            # Named after its moves, so that a later run cannot replace what somebody has approved.
            folder = cluster_folder(self._session.params, self._cluster.name)
            path = folder / f"plan-{document['id']}.json"
            save_json(path, document)
            self._session.keep(plan_file=str(path))
            self._note(f"Saved the plan as {path}.")

    def _checked(self, saved: SavedPlan) -> Plan:
        self._approved = True
        self._limits = replace(
            self._limits,
            target=saved.target,
            over=saved.over,
            goal=saved.goal,
            include_unmanaged=saved.include_unmanaged,
        )
        try:
            moves = saved.moves_left(self._cluster, self._timing.plan_max_age, same_cluster())
            self._expect_load()
            plan = self._reviewed(moves)
        except StalePlan as stale:
            raise _refusal(stale) from None
        if (cap := self._limits.max_moves) is not None and migrations(plan.moves) > cap:
            raise RefusedError(
                f"The plan has {count(migrations(plan.moves), 'migration')}, and max_moves is"
                f" {cap}. Raise max_moves to carry it out."
            )
        if left_out := len(saved.moves) - len(plan.moves):
            self._note(f"Made already, or no longer needed: {count(left_out, 'move')} of the plan.")
        return plan

    def _expect_load(self) -> None:
        """Once in a run: after a move, the nodes' history no longer fits their guests."""
        if self._limits.lacks_expected_load(self._cluster):
            self._limits = with_expected_load(self._limits, read_cluster(self._session, "history"))

    def _planned(self) -> Plan:
        self._expect_load()
        if start_planning(self._cluster, self._policy, self._limits).has_work():
            self._cluster = read_cluster(self._session, "details")
            if self._record.acting:
                self._hold(unhealthy(self._cluster, self._policy, None))
        return plan_moves(self._cluster, self._policy, self._limits_now())

    def _reviewed(self, moves: Sequence[PlannedMove]) -> Plan:
        sids = {sid for move in moves for sid in move.sids} & self._cluster.guests.keys()
        cluster = (
            read_details(self._session, self._cluster, sorted(sids)) if sids else self._cluster
        )
        return review(cluster, self._policy, self._limits_now(), moves)

    def _limits_now(self) -> PlanOptions:
        cap, made = self._limits.max_moves, migrations(self._record.made)
        held = {**awaiting_apply(self._cluster, self._policy), **self._held}
        return replace(self._limits, held=held, max_moves=None if cap is None else cap - made)

    def _act(self, moves: Sequence[PlannedMove]) -> None:
        session, claim = self._session, RenewedClaim(self._session, REBALANCE)
        pause = Pause(OWNER, this_run(), cluster_time(session))
        self._require(moves)

        def release() -> None:
            ended = claim.release(lambda now: without_pause(now, OWNER, pause.run))
            if ended and ended.changed:
                self._note("Ended the pause of Proxmox's balancer.")
                self._cluster = read_cluster(session, "health")

        with released_afterwards(release):
            if claim.take(lambda now: with_pause(now, pause)).changed:
                self._note("Paused Proxmox's balancer.")
            while moves := self._next(moves):
                self._make(moves[0])
                moves = moves[1:]

    def _require(self, moves: Sequence[PlannedMove]) -> None:
        self._session.require(
            *{"write_ha" if self._cluster.under_ha(move.sids[0]) else "migrate" for move in moves}
        )

    def _next(self, moves: Sequence[PlannedMove]) -> Sequence[PlannedMove]:
        """The moves that are left, of which the first may be made now."""
        record = self._record
        for attempt in range(_REPLANS + 1):
            self._cluster = read_cluster(self._session, "health")
            if moves and (held_back := self._holds(paused=True)):
                record.held_back = held_back
                self._note(f"Stopped before the move of {moves[0]}.")
                break
            if moves:
                self._hold(unhealthy(self._cluster, self._policy, moves[0].sids))
            try:
                record.latest = self._reviewed(moves)
            except StalePlan as stale:
                if self._approved:
                    raise _refusal(stale) from None
                self._note(f"Planning again: {stale}.")
                moves = self._replanned(moves, again=bool(attempt))
                continue
            if moves and not record.latest.moves:
                self._note("The target is reached, so the rest of the plan is not needed.")
            return record.latest.moves
        else:
            self._note(f"Stopped: {count(_REPLANS + 1, 'plan')} in a row went stale before a move.")
        return ()

    def _replanned(self, stale: Sequence[PlannedMove], again: bool) -> Sequence[PlannedMove]:
        moved = (sid for move in self._record.made for sid in move.sids)
        self._held |= dict.fromkeys(moved, "has been moved in this run")
        if again:
            self._held.setdefault(stale[0].sids[0], "failed the review of its move")
        plan = self._planned()
        for line in (plan.summary, *plan.obstacles):
            self._note(line)
        return plan.moves

    def _make(self, move: PlannedMove) -> None:
        self._note(f"Moving {move}. {move.reason}")
        self._record.begun = move
        GuardedMove(self._session, self._policy, self._timing, move, self._note).make(self._cluster)
        self._record.made.append(move)
        self._record.latest = self._record.begun = None
        ended = cluster_time(self._session) + _TASK_LAG
        self._ours |= {self._cluster.guests[sid].vmid: ended for sid in move.sids}

    def _holds(self, paused: bool = False) -> list[str]:
        cluster, period = self._cluster, self._timing.quiet_period
        now = cluster.time or cluster_time(self._session)
        changes = self._changes(now - period, now) if period else []
        if self._own_pause():
            cluster = replace(cluster, notes=cluster.notes.drop(Pause))
        found = reasons_to_wait(cluster, self._policy, now, changes, period)
        up = cluster.reachable_nodes
        if recovery := read_recovery(self._session.client, up):
            found.append(f"Ceph is recovering: {recovery}.")
        if paused and cluster.crs.balancing:
            found.append("Somebody has switched Proxmox's balancer on.")
        return found

    def _changes(self, since: int, now: int) -> list[ClusterChange]:
        """Without this run's own moves."""
        client, cluster = self._session.client, self._cluster
        nodes = cluster.reachable_nodes
        changes = [change for node in nodes for change in read_changes(client, node, since, now)]
        if not self._session.privileges.missing(["journal"]):
            expected = enrolled_by(cluster, self._policy)
            for node in nodes:
                changes += read_ha_changes(client, node, since, now, expected)
        elif _NO_JOURNAL not in self._record.decisions:
            self._note(_NO_JOURNAL)
        return [c for c in changes if c.vmid is None or c.time > self._ours.get(c.vmid, -1)]

    def _own_pause(self) -> bool:
        """This run's, or that of an earlier one that is known to be dead."""
        pause = self._cluster.notes.get(Pause)
        if pause is None or pause.owner != OWNER:
            return False
        return pause.run == this_run() or is_over(pause)

    def _hold(self, reasons: Mapping[str, str]) -> None:
        for sid, why in reasons.items():
            if sid not in self._held:
                self._held[sid] = why
                self._note(f"{self._cluster.label(sid)} stays: it {why}.")

    def _note(self, text: str) -> None:
        self._record.decisions.append(text)
        self._session.say(text)


def _refusal(stale: StalePlan) -> RefusedError:
    return RefusedError(f"The plan has gone stale: {stale}. Make a new one and approve that.")
