"""Do we survive the loss of each node?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from ...._model.errors import EvenkeelError
from ...._model.phrases import any_one_of, count, gibibytes, listing
from ...capacity.failover import Loss
from ...placement.memory import memory_basis
from ...placement.reason import Reason, clauses
from ...planner.moves import Plan
from ...planner.plan import plan_moves
from ...planner.position import PlanOptions
from ..context import AuditContext
from ..finding import Finding, unknown

_TOLD_IN_FULL = 3
# As a run of `rebalance` plans by default, but with a shorter search.
_REPAIR = PlanOptions(goal="failover", max_moves=10, effort=1e6)
_MOST_GUESTS_REPAIRED = 1000
_REBALANCE = "`rebalance` with `rebalance_goal=failover`"


def loss_findings(context: AuditContext) -> Iterator[Finding]:
    losses = context.losses.values()
    if overfull := [loss for loss in losses if loss.overfull]:
        yield _memory(context, overfull)
    if squeezing := [loss for loss in losses if not loss.overfull and _cache_given_up(loss)]:
        yield _cache(squeezing)
    yield from _devices(context)
    if stranding := [loss for loss in losses if loss.stranded]:
        yield _stranded(context, stranding)
    if unsure := [loss for loss in losses if loss.unmeasured]:
        lacking = sorted({name for loss in unsure for name in loss.unmeasured})
        nodes = [loss.node for loss in unsure]
        message = (
            f"Without figures for {listing(lacking)}, it is unknown whether the loss of"
            f" {any_one_of(nodes)} is survived."
        )
        yield unknown("failover-memory", message, nodes)
    if unseen := sorted(context.cluster.resources.keys() - context.cluster.guests.keys()):
        yield Finding(
            "failover-memory",
            "unknown",
            tuple(unseen),
            f"HA lists {listing(unseen)}, but the snapshot has no such guest, so the failover"
            " figures may be incomplete.",
            "Take the snapshot with VM.Audit on /, or remove the resource of a deleted guest.",
        )


def overfilling(loss: Loss) -> str:
    node, use = max(loss.overfull.items(), key=lambda item: item[1].short)
    others = f" ({listing(sorted(loss.overfull.keys() - {node}), 3)} would overflow too)"
    return (
        f"losing {loss.node} puts {gibibytes(use.needed)} on {node}, which has"
        f" {gibibytes(use.total)} less {gibibytes(use.reserve)} of reserve"
        f"{f' (not counting {gibibytes(use.cache)} of ZFS cache)' if use.cache else ''}"
        f"{others if len(loss.overfull) > 1 else ''}"
    )


def _memory(context: AuditContext, losses: Sequence[Loss]) -> Finding:
    nodes = tuple(loss.node for loss in losses)
    short = {loss.node: sum(use.short for use in loss.overfull.values()) for loss in losses}
    worst = sorted(losses, key=lambda loss: -short[loss.node])
    unfitting = sorted(
        {s for loss in losses for use in loss.overfull.values() for s in use.unfitting}
    )
    rest = [loss.node for loss in worst[_TOLD_IN_FULL:]]
    settings, repair = context.policy.failover, _repair(context)
    return Finding(
        "failover-memory",
        "blocker",
        (*nodes, *unfitting),
        "Proxmox recovers guests without checking memory:"
        f" {'; '.join(map(overfilling, worst[:_TOLD_IN_FULL]))}."
        + (f" The loss of {any_one_of(rest)} overfills a node too." if rest else "")
        + f" No room is left for {context.cluster.labels(unfitting)}."
        f" {memory_basis(settings)}",
        f"{_advice_on_moves(repair)} {gibibytes(max(short.values()))} on the nodes that overflow,"
        " take guests that can stay down out of HA, or steer the large ones with node rules."
        + (
            " Basic mode places by the number of guests; static and dynamic mode weigh memory."
            if context.cluster.crs.mode == "basic"
            else ""
        )
        + " If you overcommit on purpose, set `failover.memory_basis` in the policy.",
        {
            "memory_basis": settings.memory_basis,
            "moves": [move.as_dict() for move in repair.moves] if repair else [],
            "losses": {
                loss.node: {node: use.as_dict() for node, use in loss.overfull.items()}
                for loss in losses
            },
        },
        about=nodes,
    )


def _repair(context: AuditContext) -> Plan | None:
    """None where the search would hold the audit up, or cannot be made."""
    if len(context.cluster.guests) <= _MOST_GUESTS_REPAIRED:
        with suppress(EvenkeelError):
            return plan_moves(context.cluster, context.policy, _REPAIR)
    return None


def _advice_on_moves(repair: Plan | None) -> str:
    """It leads into the amount to free or add."""
    if repair is None:
        return f"Moves may be enough: {_REBALANCE} searches for them. Free or add"
    told = listing(map(str, repair.moves), len(repair.moves))
    moves = f"Move {told}. Use {_REBALANCE} to plan and make such moves."
    if not any(loss.overfull for loss in repair.end.losses.values()):
        return f"No memory needs to be added. {moves} Without moves, free or add"
    lacking = " ".join(repair.lacking)
    if repair.moves:
        return f"{lacking} For the other losses: {moves} Without moves, free or add"
    return f"{lacking} Free or add".lstrip()


def _cache_given_up(loss: Loss) -> dict[str, int]:
    return {node: use.cache_given_up for node, use in loss.memory.items() if use.cache_given_up}


def _cache(losses: Sequence[Loss]) -> Finding:
    sizes = {loss.node: _cache_given_up(loss) for loss in losses}
    told = (
        f"by {gibibytes(size)} on {node} if {lost} is lost"
        for lost, by_node in sizes.items()
        for node, size in by_node.items()
    )
    return Finding(
        "failover-memory",
        "warning",
        tuple(sizes),
        f"The recovered guests fit only if the ZFS cache (ARC) shrinks"
        f" {listing(told, _TOLD_IN_FULL)}. ZFS gives memory back, but may be too slow for a VM that"
        " takes all of its own at once.",
        "Lower zfs_arc_max on those nodes by that much. No memory needs to be added.",
        {"cache_given_up": sizes},
    )


def _devices(context: AuditContext) -> Iterator[Finding]:
    """What else a recovered guest may lack has a finding about that guest."""
    for known in (True, False):
        busy = {
            node: reasons
            for node, loss in context.losses.items()
            if (reasons := _busy(loss.refused if known else loss.in_doubt))
        }
        sids = sorted({reason.sid for reasons in busy.values() for reason in reasons})
        told = listing(
            (
                f"{context.cluster.labels({one.sid for one in reasons})} if {node} is lost"
                f" ({clauses(reasons)})"
                for node, reasons in busy.items()
            ),
            _TOLD_IN_FULL,
        )
        if busy and known:
            yield Finding(
                "failover-device",
                "warning",
                (*busy, *sids),
                f"HA does not count mapped devices, and would fail to start {told}.",
                "Add devices to the mapping on that node, or accept that these guests stay down.",
                about=tuple(sids),
            )
        elif busy:
            yield unknown("failover-device", f"It is unknown whether HA can start {told}.", sids)


def _busy(reasons: Mapping[str, Sequence[Reason]]) -> list[Reason]:
    return [one for each in reasons.values() for one in each if one.code == "device-busy"]


def _stranded(context: AuditContext, losses: Sequence[Loss]) -> Finding:
    sids = sorted({sid for loss in losses for sid in loss.stranded})
    rules = context.rules_of(sids)
    told = (f"{context.cluster.labels(loss.stranded)} if {loss.node} is lost" for loss in losses)
    return Finding(
        "failover-stranded",
        "warning",
        (*(loss.node for loss in losses), *sids, *rules),
        f"HA would find no node for {count(len(sids), 'guest')}, which would stay down:"
        f" {listing(told, _TOLD_IN_FULL)}."
        + (f" The rules that bind them: {listing(rules)}." if rules else ""),
        "Give each another node: list more in its node rule, or loosen its keep-apart rule. Next to"
        " a keep-apart rule, even a node rule that is not strict never falls back to other nodes."
        " Accept this for a guest that can run on one node only.",
        {"stranded": {loss.node: list(loss.stranded) for loss in losses}},
        about=tuple(sids),
    )
