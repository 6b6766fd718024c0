"""A plan whose goal is that the loss of each node is survived."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import inf

from ..._model.phrases import any_one_of, count, gibibytes
from ..capacity.failover import Loss, with_ha_settled
from ..capacity.repair import MovableGroup, Moves, Repair, lacking
from ..capacity.sketch import Sketch, piece_of
from ..placement.fit import Fit
from .moves import Plan, PlannedMove
from .position import Position

_MOST_CONFIRMED = 5


def plan_repair(start: Position) -> Plan:
    """The search works on a sketch. Its moves count only once the full replay agrees."""
    if not start.fatal:
        return Plan(start, start, obstacles=list(_beyond_moves(start.losses)))
    limits, settled = start.limits, with_ha_settled(start.cluster)
    fit = Fit(settled, limits.failover, mobilities=start.fit.mobilities)
    sketch = Sketch(fit)
    losses = [node for node, loss in start.losses.items() if loss.quorum is not False]
    lack = lacking(sketch, losses)
    repair, plan = None, Plan(start, start)
    if start.fatal.intersection(losses) - lack.keys():
        room = {node: start.room(node) for node in sketch.online}
        most = inf if limits.max_moves is None else limits.max_moves
        movable_groups, curable = (
            list(_movable_groups(start, fit)),
            [node for node in losses if node not in lack],
        )
        repair = Repair(
            sketch, curable, movable_groups, room, limits.effort, most, limits.protect_failover
        )
        plans = (_confirmed(start, one.moves) for one in repair.improvements()[:_MOST_CONFIRMED])
        plan = next(filter(None, plans), plan)
    memory = list(_memory_obstacles(plan.end, lack, repair))
    return replace(plan, obstacles=[*memory, *_beyond_moves(plan.end.losses)], lacking=memory)


def why_no_repair(start: Position, end: Position) -> str | None:
    """Why the moves between the two are of no use."""
    if start.limits.protect_failover and (newly := end.fatal - start.fatal):
        return f"the cluster would no longer survive the loss of {any_one_of(sorted(newly))}"
    if _faults(end) >= _faults(start):
        return f"the loss of {any_one_of(sorted(end.fatal))} would still not be survived"
    return None


def _faults(position: Position) -> tuple[int, int]:
    return len(position.fatal), sum(bool(loss.overfull) for loss in position.losses.values())


def _movable_groups(start: Position, fit: Fit) -> Iterator[MovableGroup]:
    """Without those that HA is about to move itself."""
    for group in start.movable_groups():
        guests = [fit.cluster.guests[sid] for sid in group.sids]
        if all(guest.node == group.source for guest in guests):
            yield MovableGroup(
                tuple(piece_of(fit, guest, fit.mobilities[guest.sid].limits) for guest in guests),
                group.source,
                start.destinations(group),
                group.memory,
                {sid: start.cluster.guests[sid].node for sid in start.rivals(group)},
            )


def _confirmed(start: Position, moves: Moves) -> Plan | None:
    positions, groups = [start], []
    for group, target in moves:
        groups.append(positions[-1].guest_group(group.pieces[0].sid))
        if positions[-1].why_not(groups[-1], target):
            return None
        positions.append(positions[-1].after(groups[-1], target))
    end = positions[-1]
    if why_no_repair(start, end):
        return None
    helped = [
        node
        for node, loss in start.losses.items()
        if (node in start.fatal and node not in end.fatal)
        or (loss.overfull and not end.losses[node].overfull)
    ]
    reason = f"It makes room for the loss of {any_one_of(helped)}."
    planned = [
        PlannedMove.of(positions[turn], positions[turn + 1], groups[turn], target, reason)
        for turn, (_group, target) in enumerate(moves)
    ]
    return Plan(start, end, planned)


def _memory_obstacles(
    end: Position, lack: Mapping[str, int], repair: Repair | None
) -> Iterator[str]:
    if lack:
        node = max(lack, key=lack.__getitem__)
        yield (
            f"No moves can make room for the loss of {any_one_of(lack)}: without {node}, the other"
            f" nodes together lack {gibibytes(lack[node])} of memory."
        )
    short = {node: loss for node, loss in end.losses.items() if loss.overfull and node not in lack}
    if short and repair:
        worst = max(sum(use.short for use in loss.overfull.values()) for loss in short.values())
        cap = end.limits.max_moves
        within = "" if cap is None else f" within {count(cap, 'migration')}"
        yield (
            f"No moves were found{within} that make room for the loss of {any_one_of(short)}."
            f" Up to {gibibytes(worst)} of memory is lacking on the nodes that overflow."
        )


def _beyond_moves(losses: Mapping[str, Loss]) -> Iterator[str]:
    causes = {
        "the other nodes have no quorum": [n for n, one in losses.items() if one.quorum is False],
        "the rules leave a guest no node": [n for n, one in losses.items() if one.stranded],
        "HA sends a guest where it cannot start": [n for n, one in losses.items() if one.refused],
        "the outcome is unknown": [n for n, one in losses.items() if one.survived is None],
    }
    for cause, nodes in causes.items():
        if nodes:
            yield f"After the loss of {any_one_of(nodes)}, {cause}. The audit has the details."
