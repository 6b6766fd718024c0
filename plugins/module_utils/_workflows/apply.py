"""Apply a policy with the caution of a scheduled job, and tell what differs."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from .._analysis.approval.plan import APPLY
from .._analysis.placement.mobility import mobility
from .._analysis.safeguards.apply import ApplyPlan, Held, plan_apply
from .._model import claims
from .._model.cluster import Cluster
from .._model.errors import RefusedError
from .._model.notes import Rollout
from .._model.phrases import count, listing
from .._operations.files.report import save_status
from .._operations.module.session import Params, Session
from .._operations.read.cluster import read_configs, read_hardware
from .._operations.write.claims import RenewedClaim, released_afterwards
from .._operations.write.converge import WriteResult, converge
from .._policy.desired import guests_in_doubt, not_pruned
from .._policy.document import Policy
from .._policy.options import Options
from .._policy.parse import draft_policy
from .._policy.plan import DEFAULT_MAX_MOVES, side_effects
from .._policy.section import Mistakes
from .._policy.unmet import left_to_a_person
from .apply_report import ApplyReport
from .approval import Approval

_FLAGS = ("prune", "allow_restarts", "balancer_on", "fail_on_drift")
_MOST_LINES = 40


@dataclass(frozen=True)
class ApplyOptions:
    policy: Policy
    max_moves: int
    prune: bool
    allow_restarts: bool
    balancer_on: bool
    fail_on_drift: bool

    @classmethod
    def read(cls, params: Params) -> ApplyOptions:
        mistakes = Mistakes()
        given = Options(params, mistakes=mistakes)
        max_moves = given.count("max_moves", DEFAULT_MAX_MOVES)
        flags = {name: given.flag(name) for name in _FLAGS}
        policy = draft_policy(params["policy"])
        if mistakes.found:
            Mistakes([*mistakes.found, *policy.mistakes]).raise_any()
        return cls(policy, max_moves, **flags)


def apply_policy(session: Session, options: ApplyOptions) -> dict[str, Any]:
    plans: list[ApplyPlan] = []
    detailed, claim = partial(_detailed, session), RenewedClaim(session, claims.APPLY)
    if approval := Approval.given(session, APPLY):
        approval.check_cluster()
        approval.announce()

    def change(have: Cluster) -> Cluster:
        on = options.balancer_on and not session.memory.is_stopped(have)
        if options.balancer_on and not on:
            session.warn("An emergency stop was made after this run began, so it is not lifted.")
        plans.append(
            plan_apply(have, options.policy, detailed, prune=options.prune, balancer_on=on)
        )
        return plans[-1].want

    def claimed(have: Cluster) -> bool:
        """The pins that this adds are the rollout's to lift, so it must not pass them by."""
        is_due = have.notes.get(Rollout) is not None and not claim.held
        return is_due and bool(claim.take())

    report = ApplyReport(session, options.policy, approval)
    with report.even_after_a_stop(), released_afterwards(claim.release):
        outcome = converge(
            session,
            change,
            allow_restarts=options.allow_restarts,
            max_moves=options.max_moves,
            vet=approval.check_whole if approval else lambda _have, _want: None,
            before_writes=report.intend,
            in_part=True,
            in_doubt=partial(guests_in_doubt, options.policy, options.prune),
            removes_as_told=not options.prune,
            claim=claimed,
            as_forecast=True,
        )
    # After a conflict, the last plan lacks what was written before it.
    left = {write.name for write in outcome.pending}
    confining = {r.name: r for plan in plans for r in plan.confining if r.name not in left}
    pinned = {sid: why for plan in plans for sid, why in plan.pinned.items() if sid not in left}
    unmet = [Held(text, drift=True) for text in left_to_a_person(outcome.after, options.policy)]
    whole = ApplyPlan(outcome.after, plans[-1].held + unmet, list(confining.values()), pinned)
    for line in _story(outcome, whole, session.check_mode):
        session.say(line)
    for warning in side_effects(outcome.before, outcome.after, options.policy):
        session.warn(warning)
    for warning in not_pruned(outcome.after, options.policy) if options.prune else ():
        session.warn(warning)
    if unsure := {sid: why for plan in plans for sid, why in plan.unsure.items()}:
        guests = (f"{outcome.after.label(sid)}: {why}" for sid, why in unsure.items())
        session.warn(
            "It is not known whether these guests can start on every node, so HA may recover them"
            f" where they cannot. The playbook `audit` says what is missing. {listing(guests)}."
        )
    save_status(session, outcome.before if session.check_mode else outcome.after)
    unwritten = map(str, [*(outcome.writes if session.check_mode else ()), *outcome.pending])
    drift = [*unwritten, *(held.text for held in whole.held if held.drift)]
    result = {
        **outcome.as_result(),
        "drift": drift,
        "held": [held.text for held in whole.held],
        "confining_rules": list(confining),
        "pinned": pinned,
    }
    report.made(outcome)
    outcome.require_whole(session.check_mode, **result)
    if approval:
        approval.note_finished()
    report.planned(outcome)
    if drift and options.fail_on_drift:
        lines = ["The cluster has drifted from the policy:", *_shortened(drift)]
        step = "run `apply` without --check" if session.check_mode else "change the cluster by hand"
        remedy = f"Change the policy to match, or {step}."
        raise RefusedError("\n- ".join(lines) + f"\n{remedy}", **result)
    return result


def _detailed(session: Session, cluster: Cluster, sids: Collection[str]) -> Cluster:
    """Processors and mapped devices cost a request for each node, and few guests depend on them."""
    cluster = read_configs(session, cluster, sorted(sids))
    limits = (
        limit for sid, one in mobility(cluster).items() if sid in sids for limit in one.limits
    )
    return read_hardware(session, cluster) if any(one.unknown for one in limits) else cluster


def _story(outcome: WriteResult, plan: ApplyPlan, check_mode: bool) -> Iterator[str]:
    label = outcome.after.label
    if outcome.writes:
        yield f"{'Would make' if check_mode else 'Made'} {count(len(outcome.writes), 'change')}:"
        yield from (f"  {line}" for line in _shortened(list(map(str, outcome.writes))))
    elif not (plan.held or outcome.unmet):
        yield "The cluster matches the policy."
    for rule in plan.confining:
        yield (
            f"The strict rule {rule.name} keeps {listing(map(label, sorted(rule.resources)))} on"
            f" {listing(rule.nodes)}, so that HA recovers none where it cannot start."
        )
    yield from _shortened([f"{label(sid)} is pinned: {why}." for sid, why in plan.pinned.items()])
    if moves := outcome.expected_moves:
        routes = (f"{label(move.sid)} from {move.source} to {move.target}" for move in moves)
        yield f"HA {'would' if check_mode else 'will'} move {listing(routes, _MOST_LINES)}."
    yield from (held.text for held in plan.held)


def _shortened(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"and {rest} more (see them with -v)"] if rest > 0 else lines
