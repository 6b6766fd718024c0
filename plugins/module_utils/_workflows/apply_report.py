"""What a run of `apply` leaves behind: the plan, the report and the playbook that backs it out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from .._analysis.approval.impacts import of_policy, with_stand_ins
from .._analysis.approval.plan import APPLY, ChangePlan
from .._analysis.approval.writes import writes_between
from .._analysis.report.change import back_out, kinds
from .._analysis.report.change.document import Change, Status
from .._model.cluster import Cluster
from .._model.errors import EvenkeelError
from .._operations.module.session import Session
from .._operations.read.cluster import read_memory_details, with_identity
from .._operations.write.converge import WriteResult
from .._policy.document import Policy
from .._policy.undo import before_own_edits
from .approval import Approval, save_plan
from .change_report import only_for_the_report, report_change, save_undoing, tell_change


@dataclass
class ApplyReport:
    session: Session
    policy: Policy
    approval: Approval | None
    _intended: list[tuple[Cluster, Cluster]] = field(default_factory=list)

    def intend(self, have: Cluster, want: Cluster) -> None:
        self._intended.append((have, want))

    @contextmanager
    def even_after_a_stop(self) -> Iterator[None]:
        """Half a change needs its back-out most."""
        try:
            yield
        except EvenkeelError as error:
            if self._intended and self.session.changed:
                self._report(*self._own_change(), self._intended[-1][0], "failed", str(error))
            raise

    def made(self, outcome: WriteResult) -> None:
        if outcome.writes and self._intended:
            self._report(*self._own_change(), outcome.after, "done", " ".join(outcome.unmet))

    def planned(self, outcome: WriteResult) -> None:
        session, have, want = self.session, outcome.before, outcome.after
        if not session.check_mode:
            return
        if outcome.writes:
            # The risks need these, and the back-out the cluster's CA.
            have = read_memory_details(session, with_identity(session, have))
            want = replace(
                have, crs=want.crs, resources=want.resources, rules=want.rules, notes=want.notes
            )
        if self.approval:
            self._report(have, want, have, "planned")
        else:
            draft = _draft(have, want)
            save_plan(session, have, draft, self._change(have, want, draft, "planned"))

    def _own_change(self) -> tuple[Cluster, Cluster]:
        """Not the first and last readings: the back-out would undo what others did between them."""
        return before_own_edits(self._intended), self._intended[-1][1]

    def _report(
        self, have: Cluster, want: Cluster, now: Cluster, status: Status, remark: str = ""
    ) -> None:
        with only_for_the_report(self.session):
            change = self._change(have, want, _draft(have, want), status)
            plan_id = self.approval.plan.id if self.approval else None
            change = replace(change, plan_id=plan_id, remark=remark)
            tell_change(self.session, change)
            report_change(self.session, now, change)

    def _change(self, have: Cluster, want: Cluster, draft: ChangePlan, status: Status) -> Change:
        undoing = back_out.of_apply(have, want) if draft.writes else back_out.Undoing()
        undo = save_undoing(self.session, have, undoing)
        return kinds.of_apply(have, want, draft, self.policy, status, undo)


def _draft(have: Cluster, want: Cluster) -> ChangePlan:
    impacts = with_stand_ins(of_policy(have, want), want)
    return ChangePlan(APPLY, writes=writes_between(have, want), impacts=impacts)
