"""Bring the cluster to a wanted state: read, plan, check, write, read back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from ..._api.config import read_resource_rows, read_rule_rows
from ..._api.errors import RequestError
from ..._api.retry import Backoff
from ..._model.cluster import BALANCER_RELEASE, Cluster
from ..._model.errors import RefusedError
from ..._model.notes import Stop
from ..._model.snapshot import parse_resource, parse_rule
from ..._policy import versions
from ..._policy.plan import check_feasible, check_moves, expected_moves, plan_writes
from ..._policy.writes import OptionsWrite, Write
from ..module.session import Session
from ..read.lists import read_lists, read_versions
from ..read.live import with_live_states
from .execute import StoppedError, carry_out
from .fresh import guests_assumed, with_blind_removals
from .hidden_crs import HostChangedError, confirm_no_crs
from .lock import clear_leftovers
from .result import WriteResult

__all__ = ["WriteResult", "converge"]

# A long plan may meet several conflicts, minutes apart.
LEAST_REPLANS = 5

Change = Callable[[Cluster], Cluster]


def converge(
    session: Session,
    change: Change,
    *,
    allow_restarts: bool = False,
    max_moves: int | None = None,
    vet: Callable[[Cluster, Cluster], None] = lambda _have, _want: None,
    before_writes: Callable[[Cluster, Cluster], None] | None = None,
    in_part: bool = False,
    in_doubt: Callable[[Cluster], Iterable[str]] = lambda _have: (),
    removes_as_told: bool = False,
    claim: Callable[[Cluster], bool] = lambda _have: False,
    as_forecast: bool = False,
) -> WriteResult:
    """`change` gives the wanted state, and is asked again after another writer got in between.

    `vet` may refuse any plan, even an empty one, before the lock or a claim is written.
    `before_writes` sees each plan that passed its checks; not in check mode, which writes nothing.
    With `in_part`, an older cluster gets what it can do, and the caller must `require_whole`.
    `in_doubt` names the guests whose own node is asked before a plan is made.
    With `removes_as_told`, a guest leaves HA whatever its state, so that is not read.
    `claim` is called before any write. Once it has claimed the work, the plan is made again.
    With `as_forecast`, it waits for HA where a guest would else go to another node than forecast.
    """
    earlier = len(session.writes)
    backoff = Backoff(session.client.settings.retry_timeout)
    before = have = _read(session, in_doubt)
    replans = count(1)
    plan_for = partial(_plan, session, change, allow_restarts, max_moves, in_part)
    while True:
        plan, reread = _plan_or_change_host(plan_for, have, partial(_read, session, in_doubt))
        before, have = reread or before, reread or have
        if removes_as_told:
            plan = replace(plan, writes=with_blind_removals(plan.writes))
        if session.check_mode and (assumed := guests_assumed(plan.writes)):
            before = have = with_live_states(session, have, assumed)
            if have.guests != plan.before.guests:
                plan = plan_for(have)
        vet(have, plan.after)
        if session.check_mode or not plan.writes:
            for write in plan.writes:
                session.record(write)
            clear_leftovers(session, have)
            return replace(plan, before=before, writes=session.writes[earlier:])
        if claim(have):
            before = have = _read(session, in_doubt)
            continue
        if before_writes:
            before_writes(have, plan.after)
        try:
            carry_out(session, plan.writes, _newcomers(have, plan) if as_forecast else ())
        except StoppedError as stopped:
            if not stopped.may_replan or not (backoff.pause() or next(replans) < LEAST_REPLANS):
                raise
            have = _read(session, in_doubt, *stopped.doubted)
        else:
            after = _read_back(session, plan.after, plan.writes)
            return replace(plan, before=before, after=after, writes=session.writes[earlier:])


def _newcomers(have: Cluster, plan: WriteResult) -> set[str]:
    """Those that the forecast counts on. A newcomer's own move comes a round later anyway."""
    enrolled = have.ha_guests()
    moves_others = any(move.sid in enrolled for move in plan.expected_moves)
    return plan.after.ha_guests() - enrolled if moves_others else set()


def _read(session: Session, in_doubt: Callable[[Cluster], Iterable[str]], *also: str) -> Cluster:
    listed = read_lists(session)
    return with_live_states(session, listed, [*in_doubt(listed), *also])


def _plan_or_change_host(
    plan_for: Callable[[Cluster], WriteResult], have: Cluster, read: Callable[[], Cluster]
) -> tuple[WriteResult, Cluster | None]:
    """With the new reading, if the first came from a node that may hide `crs`."""
    try:
        return plan_for(have), None
    except HostChangedError:
        have = read()
        return plan_for(have), have


def _plan(
    session: Session,
    change: Change,
    allow_restarts: bool,
    max_moves: int | None,
    in_part: bool,
    have: Cluster,
) -> WriteResult:
    want, writes = _draft(have, change)
    _check_stop(session, have, want)
    only_notes = all(isinstance(w, OptionsWrite) and w.crs == w.crs_before for w in writes)
    lacks_crs = not have.crs.stored and any(isinstance(w, OptionsWrite) for w in writes)
    if not only_notes or (lacks_crs and not session.memory.has_no_crs):
        have = read_versions(session, have)
        if lacks_crs:
            confirm_no_crs(session, have)
        if versions.older_nodes(have, BALANCER_RELEASE):
            # Defaults of ours that such a cluster does not know are left out, not refused.
            want, writes = _draft(have, change)
    unmet, pending = versions.version_problems(have, writes) if in_part else [], []
    if unmet:
        whole, part = want, versions.within_reach(have, want, writes)
        want, writes = _draft(have, lambda _have: part)
        pending = plan_writes(part, whole)
    if not writes:
        return WriteResult(have, want, unmet=unmet, pending=pending)
    versions.check_versions(have, writes)
    for doubt in versions.version_doubts(have, writes):
        session.warn(doubt)
    moves = expected_moves(have, want)
    check_moves(have, want, moves, allow_restarts=allow_restarts, max_moves=max_moves)
    if have.quorate is False:
        raise RefusedError(
            "The cluster has no quorum, so Proxmox accepts no change. Bring enough nodes back,"
            " or name a node that has quorum in api_host."
        )
    needs = {"write_options" if write.kind == "options" else "write_ha" for write in writes}
    session.require(*sorted(needs))
    return WriteResult(have, want, writes, moves, unmet, pending)


def _check_stop(session: Session, have: Cluster, want: Cluster) -> None:
    switches_on = want.crs.auto_rebalance and not have.crs.auto_rebalance
    if (switches_on or want.notes.get(Stop) is None) and session.memory.is_stopped(have):
        raise RefusedError(
            "Somebody has made an emergency stop since this run began, so the balancer stays off."
            " Find out why. Only a run that begins after the stop can switch it on."
        )


def _draft(have: Cluster, change: Change) -> tuple[Cluster, list[Write]]:
    want = change(have)
    check_feasible(have, want)
    return want, plan_writes(have, want)


def _read_back(session: Session, want: Cluster, writes: Sequence[Write]) -> Cluster:
    """The writer has read the options back already."""
    if all(write.kind == "options" for write in writes):
        return want
    try:
        resources, rules = read_resource_rows(session.client), read_rule_rows(session.client)
    except RequestError as error:
        session.warn(f"Every write was accepted, but could not be read back. {error}")
        return want
    for row in rules:
        if row.get("errors"):
            causes = "; ".join(text.strip() for texts in row["errors"].values() for text in texts)
            session.warn(f"Proxmox ignores the rule {row['rule']}: {causes}")
    return replace(
        want,
        resources={resource.sid: resource for resource in map(parse_resource, resources)},
        rules={rule.name: rule for rule in map(parse_rule, rules)},
    )
