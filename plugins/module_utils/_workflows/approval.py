"""Save a plan for approval, and hold a run to the plan that it was given."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .._analysis.approval import differences
from .._analysis.approval.impacts import known_guest
from .._analysis.approval.plan import ChangePlan, Impact, dump_plan, parse_plan
from .._analysis.approval.wording import plan_lines, plan_section
from .._analysis.approval.writes import field_changes, writes_between
from .._analysis.report.change.document import Change
from .._model.cluster import Cluster
from .._model.errors import InputError, RefusedError
from .._model.identity import check_same_cluster
from .._operations.files.output import cluster_folder, save_json
from .._operations.module.run_settings import same_cluster
from .._operations.module.session import Session
from .._operations.read.cluster import read_cluster, read_configs, with_identity
from .._operations.read.lists import cluster_time
from .._policy.options import Options
from .._policy.published import read_published, without_templates
from .change_report import policy_hash, report_change, tell_change

DEFAULT_MAX_AGE = 14 * 86400
PUBLISHED = "evenkeel_plan"
APPROVAL_SPEC: dict[str, dict[str, Any]] = {
    "approval": {
        "type": "dict",
        "options": {
            name: {"type": "raw"} for name in ("plan_file", "require_plan", "plan", "plan_max_age")
        },
    }
}
_MOST_DIFFERENCES = 50


def save_plan(session: Session, cluster: Cluster, draft: ChangePlan, change: Change) -> None:
    """Complete the draft with the cluster and its guests; then save, show and publish it."""
    sids = {change.sid for change in field_changes(draft.writes) if change.sid}
    sids |= {write.name for write in draft.writes} | {impact.sid for impact in draft.impacts}
    cluster = _with_uuids(session, cluster, sids)
    plan = replace(
        draft,
        cluster=cluster.name,
        identity=with_identity(session, cluster).identity,
        label=session.params.get("cluster_label"),
        # An empty plan never expires. Without a time, each nightly check saves the same file.
        made=0 if draft.is_empty else cluster_time(session),
        policy_hash=policy_hash(session),
        guests={sid: known_guest(cluster.guests[sid]) for sid in sorted(sids & {*cluster.guests})},
    )
    document = dump_plan(plan)
    path = cluster_folder(session.params, cluster.name) / f"change-{plan.id}.json"
    session.say("\n".join(plan_lines(plan, cluster)))
    tell_change(session, change)
    session.publish(**{PUBLISHED: document})
    try:
        save_json(path, without_templates(document))
        dated = replace(cluster, time=plan.made or cluster.time)
        change = replace(change, plan_id=plan.id, plan_file=str(path))
        report_change(session, dated, change, plan=plan_section(plan, cluster))
    except InputError as error:
        # A check for drift has its answer all the same, and AWX has the published plan.
        session.warn(f"The plan is not saved. {error}")
        return
    session.keep(plan_file=str(path))
    purpose = "To forbid a run any change" if plan.is_empty else "To do this and no more"
    session.say(f"{purpose}, run again with -e evenkeel_plan_file={path}")


@dataclass(frozen=True)
class Approval:
    """The plan that binds this run."""

    session: Session
    plan: ChangePlan

    @classmethod
    def given(cls, session: Session, kind: str) -> Approval | None:
        max_age(session)  # a mistake in it shows at the check already
        plan = _load(session)
        if plan and plan.kind != kind:
            raise RefusedError(
                f"Plan {plan.id} is for the playbook {plan.kind}, and this is {kind}. Run"
                f" evenkeel.pve.{plan.kind} with it, or make a plan for {kind} with --check."
            )
        return cls(session, plan) if plan else None

    def check_cluster(self, cluster: Cluster | None = None) -> None:
        session, plan = self.session, self.plan
        cluster = with_identity(session, cluster or read_cluster(session))
        label = session.params.get("cluster_label")
        proven = plan.identity is not None and plan.identity == cluster.identity
        # evenkeel_same_cluster would otherwise vouch for every member of this name.
        if label and plan.label not in (None, label) and not proven:
            raise RefusedError(
                f"Plan {plan.id} is for another cluster, {plan.label}, and this is {label}. Give"
                " each member of the fleet its own evenkeel_plan_file."
            )
        check_same_cluster(f"Plan {plan.id}", cluster, plan.cluster, plan.identity, same_cluster())

    def announce(self) -> None:
        self.session.say(f"This run is bound to plan {self.plan.id}.")
        if self.plan.policy_hash != policy_hash(self.session):
            self.session.say("The policy has been edited since that plan was made.")

    def in_age(self) -> Iterator[str]:
        return differences.in_age(self.plan, cluster_time(self.session), max_age(self.session))

    def in_use(self) -> Iterator[str]:
        """For a run that has something to write."""
        if self._receipt.exists():
            yield "It has been carried out already, and the cluster or policy has changed since."

    def note_finished(self) -> None:
        """On the cluster, a change that was undone looks like one that was never made."""
        if self.session.check_mode or self.plan.is_empty:
            return
        try:
            save_json(self._receipt, {"id": self.plan.id})
        except InputError as error:
            self.session.warn(f"Plan {self.plan.id} is not noted as finished. {error}")

    def in_change(self, have: Cluster, want: Cluster) -> Iterator[str]:
        sids = {change.sid for change in field_changes(writes_between(have, want)) if change.sid}
        return differences.in_change(self.plan, self._recognising(have, sids), want)

    def in_impacts(self, cluster: Cluster, coming: Sequence[Impact]) -> Iterator[str]:
        known = self._recognising(cluster, {impact.sid for impact in coming})
        return differences.in_impacts(self.plan, known, coming)

    def check_whole(self, have: Cluster, want: Cluster) -> None:
        """For a run that is one change. A plan with nothing left to do is never too old."""
        begins = self.session.check_mode or not self.session.writes
        is_due = begins and writes_between(have, want)
        self.refuse(
            (*self.in_use(), *self.in_age()) if is_due else (),
            self.in_change(have, want),
            differences.in_outcome(self.plan, want),
        )

    def refuse(self, *found: Iterable[str]) -> None:
        lines = list(dict.fromkeys(line for some in found for line in some))
        if not lines:
            return
        rest = len(lines) - _MOST_DIFFERENCES
        shown = [*lines[:_MOST_DIFFERENCES], f"and {rest} more (see -v)"] if rest > 0 else lines
        headline = f"Plan {self.plan.id} is no longer valid, so this run stops here:"
        advice = "Make a new plan with --check, and have that approved."
        raise RefusedError("\n- ".join([headline, *shown]) + f"\n{advice}", differences=lines)

    @property
    def _receipt(self) -> Path:
        return cluster_folder(self.session.params, self.plan.cluster) / f"done-{self.plan.id}.json"

    def _recognising(self, cluster: Cluster, sids: Collection[str]) -> Cluster:
        guests = self.plan.guests
        return _with_uuids(
            self.session, cluster, {s for s in sids if s in guests and guests[s].uuid}
        )


def max_age(session: Session) -> int:
    return _options(session).duration("plan_max_age", DEFAULT_MAX_AGE)


def _options(session: Session) -> Options:
    return Options(session.params.get("approval") or {}, "evenkeel_")


def _load(session: Session) -> ChangePlan | None:
    options, label = _options(session), session.params.get("cluster_label")
    required, path = options.flag("require_plan"), options.text("plan_file")
    if not (path or required):
        return None
    document = (
        _read_file(path, label)
        if path
        else read_published(session.params["approval"].get("plan"), PUBLISHED, label)
    )
    if document is None:
        whose = f" for {label}" if label else ""
        raise InputError(
            f"{path} holds no plan{whose}."
            if path
            else f"evenkeel_require_plan is set, but this run has no plan{whose}. In AWX, run it in"
            " a workflow, after the job that makes the plan. Elsewhere, set evenkeel_plan_file."
        )
    return parse_plan(document, path or PUBLISHED)


def _read_file(path: str, label: str | None) -> Mapping[str, Any] | None:
    try:
        return read_published(Path(path).read_bytes(), PUBLISHED, label)
    except OSError as error:
        raise InputError(f"Cannot read the plan {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(
            f"The plan {path} is damaged or cut short. {error} Use the file as it was saved, or"
            " make a new plan with --check."
        ) from None


def _with_uuids(session: Session, cluster: Cluster, sids: Collection[str]) -> Cluster:
    guests = (cluster.guests[sid] for sid in sorted(sids) if sid in cluster.guests)
    unread = [guest.sid for guest in guests if guest.config is None and not guest.is_container]
    return read_configs(session, cluster, unread) if unread else cluster
