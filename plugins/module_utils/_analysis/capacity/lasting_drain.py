"""Drains after which the nodes stay empty: each finds the guests of the ones before it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from ..._model.cluster import Cluster
from ..._model.drained import DrainedNode, with_drained
from ..._model.phrases import listing
from ..._policy.desired import declared_auto_rebalance
from ..._policy.document import FailoverSettings, Policy
from ..._policy.never_shutdown import never_shutdown
from ..placement.reason import ALL
from .drain import BINDING, Drain, DrainPlanner, Holdout, carried_out
from .failover import failover


def plan_lasting_drains(
    cluster: Cluster, nodes: Sequence[str], choice: str, policy: Policy, make_room: bool
) -> Iterator[Drain]:
    """In the order of `nodes`. Without `make_room`, a holdout says if that would help it."""
    for turn, node in enumerate(nodes):
        later = nodes[turn + 1 :]
        drain = _Planner(cluster, choice, policy, later, make_room).plan(node)
        if drain.stuck and not make_room:
            drain = _with_hints(drain, _Planner(cluster, choice, policy, later, True).plan(node))
        yield drain
        cluster = _after(cluster, drain)


def newly_fatal(cluster: Cluster, drains: Iterable[Drain], settings: FailoverSettings) -> list[str]:
    """The nodes whose loss is survived now, and is not while those others are out of service."""
    cluster = replace(cluster, manager=None)  # it would not know of the moves
    before, after = failover(cluster, settings), failover(reduce(_after, drains, cluster), settings)
    return [
        node
        for node, loss in after.items()
        if loss.survived is False and before[node].survived is not False
    ]


def _with_hints(drain: Drain, roomy: Drain) -> Drain:
    helped = set(drain.stuck) - set(roomy.stuck)
    first = listing(f"{one.sid} moves to {one.target}" for one in roomy.room)
    hint = f"It fits if {first} first" if first else "It fits if the run chooses the targets"
    holdouts = [
        replace(one, reason=f"{one.reason}. {hint}: set drain_make_room=true")
        if one.sid in helped
        else one
        for one in drain.holdouts
    ]
    return replace(drain, holdouts=holdouts)


def _after(cluster: Cluster, drain: Drain) -> Cluster:
    by_ha = (Holdout(sid, "", "migrate", target) for sid, target in drain.moves.items())
    for one in (*drain.room, *drain.holdouts, *by_ha):
        cluster = carried_out(cluster, one)
    closed = replace(cluster.nodes[drain.node], status="maintenance")
    # What stops the run has been told once, and does not follow to the next node.
    staying = {one.sid for one in drain.by("stop")}
    resources = {
        sid: replace(one, state="disabled") if sid in staying else one
        for sid, one in cluster.resources.items()
    }
    notes = with_drained(cluster.notes, drain.node, DrainedNode())
    nodes = {**cluster.nodes, drain.node: closed}
    return replace(cluster, nodes=nodes, resources=resources, notes=notes)


class _Planner(DrainPlanner):
    """Also chooses the target of an HA guest, where HA's own would cost a second move or fail."""

    def __init__(
        self, cluster: Cluster, choice: str, policy: Policy, later: Collection[str], make_room: bool
    ) -> None:
        protected = never_shutdown(cluster, policy)
        super().__init__(cluster, choice, policy.failover, protected, policy.accept)
        self._no_targets = set(later)
        self._make_room = make_room
        declared = declared_auto_rebalance(cluster, policy) if make_room else {}
        self._pinned = {sid for sid, movable in declared.items() if not movable}
        self._pinned |= {sid for sid, one in cluster.resources.items() if one.pinned}
        self._misdirected: set[str] = set()  # HA would send them to a node that is drained next
        self._detours: set[str] = set()  # those of them that could wait there
        self._left_to_ha: set[str] = set()
        self._moved_aside: set[str] = set()

    def _why_none_leaves(self, node: str) -> str | None:
        """The node may be drained to repair its network, or for good."""
        return self._network.why_nothing_migrates(self._accepted)

    def _causes(
        self, state: Cluster, node: str, ours: Mapping[str, str], moves: Mapping[str, str]
    ) -> dict[str, str]:
        causes = super()._causes(state, node, ours, moves)
        detours = {
            sid: f"HA would send it to {target}, which is drained too"
            for sid, target in moves.items()
            if target in self._no_targets and sid not in causes and sid not in self._left_to_ha
        }
        self._misdirected = {sid for sid, target in moves.items() if target in self._no_targets}
        self._detours = set(detours)
        return causes | detours

    def _decide(
        self, state: Cluster, sid: str, reason: str, booked: Mapping[str, str], stays: bool
    ) -> list[Holdout]:
        steers = state.under_ha(sid) and (self._make_room or sid in self._misdirected)
        if (steers or "migrate" in self._choice) and not self._would_restart_protected(state, sid):
            group = self._group(state, sid)
            target, _against = self._roomiest(state, group, booked)
            if target:
                return self._migrations(group, reason, target)
            if self._make_room and (found := self._room_for(state, group, booked)):
                target, aside = found
                self._moved_aside |= {one.sid for one in aside}
                return [*aside, *self._migrations(group, reason, target)]
        if sid in self._detours:
            self._left_to_ha.add(sid)
            return []
        return super()._decide(state, sid, reason, booked, stays)

    def _room_for(
        self, state: Cluster, group: list[str], booked: Mapping[str, str]
    ) -> tuple[str, list[Holdout]] | None:
        """A node that lacks only memory, and the moves that free it. The least lack goes first."""
        fit, lack = self._fit.on(state), {}
        for name in self._targets(group):
            if not self._against(fit, group, name, booked, BINDING):
                lack[name] = self._lack(group, name, booked)
        for name in sorted((name for name in lack if lack[name]), key=lack.__getitem__):
            if aside := self._free(state, group, name, dict(booked)):
                return name, aside
        return None

    def _free(
        self, state: Cluster, arriving: list[str], node: str, booked: dict[str, str]
    ) -> list[Holdout]:
        source = self._cluster.guests[arriving[0]].node
        sizes = self._movable_groups(state, node, source, booked)
        aside: list[Holdout] = []
        while lack := self._lack(arriving, node, booked):
            if sum(sizes.values()) < lack:
                return []
            # The smallest that is enough, or else the largest.
            group = min(sizes, key=lambda one: (sizes[one] < lack, abs(sizes[one] - lack)))
            del sizes[group]
            is_resident = self._cluster.guests[group[0]].node == source
            codes = BINDING if is_resident else ALL
            target, _against = self._roomiest(state, list(group), booked, codes, {node, source})
            for sid in group if target else ():
                aside.append(Holdout(sid, f"it makes room for {arriving[0]}", "migrate", target))
                state, booked[sid] = carried_out(state, aside[-1]), str(target)
        return aside

    def _movable_groups(
        self, state: Cluster, node: str, source: str, booked: Mapping[str, str]
    ) -> dict[tuple[str, ...], int]:
        """With their memory: those on the node, and those on their way to it."""
        there = {
            sid
            for sid, guest in state.guests.items()
            if booked.get(sid, guest.node) == node and guest.running
            if self._cluster.guests[sid].node == source or self._may_move_aside(state, sid)
        }
        groups = {self._rules.group(sid) | {sid} for sid in there}
        return {
            group: sum(self._fit.memory.size(self._cluster.guests[sid]) or 0 for sid in group)
            for group in sorted(tuple(sorted(group)) for group in groups if group <= there)
        }

    def _may_move_aside(self, state: Cluster, sid: str) -> bool:
        guest = state.guests[sid]
        if guest.is_container or sid in self._pinned or sid in self._moved_aside:
            return False
        return guest.config is not None and (state.under_ha(sid) or "migrate" in self._choice)

    def _lack(self, group: list[str], node: str, booked: Mapping[str, str]) -> int:
        use = self._use_with(group, node, booked)
        return use.short if use else 0
