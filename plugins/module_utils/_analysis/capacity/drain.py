"""What it takes to empty a node: whom HA moves, and what becomes of the others."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from ..._model.cluster import Cluster, Node
from ..._model.config import is_true
from ..._model.drained import drained_nodes
from ..._model.id_ranges import unpack_ids
from ..._model.load import occupies_node, usage_of
from ..._model.notes import NodeWork
from ..._model.phrases import count, gibibytes, listing
from ..._model.scheduler.forecast import forecast
from ..._policy.document import Acceptance, FailoverSettings, Policy
from ..._policy.never_shutdown import never_shutdown
from ..placement.fit import Fit
from ..placement.memory import MemoryUse
from ..placement.reason import LASTING, ON_REQUEST, RULES, WAY_BACK, Codes, Reason, clauses

CHOICES = ("stop", "migrate", "shutdown", "migrate_or_shutdown", "leave")
Action = Literal["stop", "migrate", "shutdown", "leave"]

# A lock passes, and the run waits for that.
BINDING = (ON_REQUEST | WAY_BACK) - {"lock"}
_PROTECTED = "the policy's never_shutdown forbids the shutdown that this takes"
STARTS_AT_BOOT = "is stopped, and a reboot of its node starts it (onboot)"


@dataclass(frozen=True)
class Holdout:
    """A guest that maintenance mode would leave behind, or send where it cannot run."""

    sid: str
    reason: str
    action: Action = "stop"
    target: str | None = None


@dataclass(frozen=True)
class Drain:
    node: str
    moves: Mapping[str, str]  # HA's own; sid: target
    holdouts: Sequence[Holdout]
    unmeasured: Sequence[str]
    in_doubt: Mapping[str, str] = field(default_factory=dict)  # sid: why its move might fail
    room: Sequence[Holdout] = ()  # guests of other nodes that move first, in this order
    starts: Sequence[str] = ()  # stopped guests that a boot of the node would start

    @property
    def stuck(self) -> list[str]:
        return [one.sid for one in self.holdouts if one.action in ("stop", "shutdown")]

    @property
    def targets(self) -> dict[str, str]:
        """Of HA's moves and ours, by sid."""
        return {**self.moves, **{one.sid: str(one.target) for one in self.by("migrate")}}

    @property
    def restarts(self) -> list[str]:
        moving = [*self.targets, *(one.sid for one in self.room)]
        return [sid for sid in moving if _is_container(sid)]

    def by(self, action: Action) -> list[Holdout]:
        return [holdout for holdout in self.holdouts if holdout.action == action]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self, cluster: Cluster) -> Iterator[str]:
        yield f"{self.node}: HA moves {count(len(self.moves), 'guest')}"
        for sid, target in self.moves.items():
            yield f"  {cluster.label(sid)} to {target}{_restart(sid)}"
        for one in self.room:
            yield f"  {cluster.label(one.sid)} first moves to {one.target}: {one.reason}"
        for one in self.holdouts:
            fate = {
                "stop": "stops the run",
                "leave": "stays",
                "migrate": f"is migrated to {one.target}{_restart(one.sid)} and back",
                "shutdown": "is shut down, and started again afterwards",
            }[one.action]
            yield f"  {cluster.label(one.sid)} {fate}: {one.reason}"
        for sid in self.starts:
            yield f"  {cluster.label(sid)} {STARTS_AT_BOOT}"
        for sid, why in self.in_doubt.items():
            yield f"  Whether {cluster.label(sid)} can move is unknown: {why}"
        if self.unmeasured:
            yield f"  Whether they fit is unknown: no figures for {listing(self.unmeasured)}"


def residents(cluster: Cluster, node: str) -> list[str]:
    return sorted(
        sid
        for sid, guest in cluster.guests.items()
        if guest.node == node and (guest.running or occupies_node(cluster, guest))
    )


def started_by_boot(cluster: Cluster, node: str) -> list[str]:
    """Without those that a run has shut down, and would start anyway."""
    ours = unpack_ids((cluster.notes.get(NodeWork) or NodeWork()).shut_down)
    return sorted(
        sid
        for sid, guest in cluster.guests.items()
        if guest.node == node and guest.stopped and is_true((guest.config or {}).get("onboot"))
        if not (guest.template or cluster.under_ha(sid) or guest.vmid in ours)
    )


class DrainPlanner:
    """Each drain is forecast from the cluster as it is now, since guests return in between."""

    def __init__(
        self,
        cluster: Cluster,
        choice: str,
        settings: FailoverSettings,
        never_shutdown: frozenset[str] = frozenset(),
        accepted: Sequence[Acceptance] = (),
    ) -> None:
        # A node in maintenance will have left it, unless it is drained.
        drained = drained_nodes(cluster)
        self._cluster = replace(
            cluster,
            manager=None,
            nodes={
                name: node if node.offline or name in drained else replace(node, status="online")
                for name, node in cluster.nodes.items()
            },
        )
        self._choice = choice
        self._fit = Fit(self._cluster, settings)
        self._rules = self._fit.rules
        self._never_shutdown = never_shutdown
        self._no_targets: Collection[str] = ()
        self._network, self._accepted = self._fit.mobilities.offers.migration_network, accepted

    @staticmethod
    def under(policy: Policy, cluster: Cluster, choice: str) -> DrainPlanner:
        protected = never_shutdown(cluster, policy)
        return DrainPlanner(cluster, choice, policy.failover, protected, policy.accept)

    def plan(self, node: str) -> Drain:
        """Our own moves and shutdowns come first and change HA's choices, so look again."""
        state = self._cluster
        decided: dict[str, Holdout] = {}
        while True:
            placement = forecast(state, maintenance=[node], balancer=False).placement
            moves = {
                sid: target
                for sid in residents(state, node)
                if (target := placement.get(sid)) and target != node and sid not in decided
            }
            ours = {sid: one.target for sid, one in decided.items() if one.target}
            causes = self._causes(state, node, ours, moves)
            fresh = {sid: reason for sid, reason in causes.items() if sid not in decided}
            if not fresh:
                judged = self._fit.arrivals({**ours, **moves})
                doubts = {sid: clauses(reasons) for sid, reasons in judged.in_doubt.items()}
                own = {sid for sid in decided if self._cluster.guests[sid].node == node}
                holdouts = [decided[sid] for sid in sorted(own)]
                room = [one for sid, one in decided.items() if sid not in own]
                starts = started_by_boot(self._cluster, node)
                drain = Drain(node, moves, holdouts, judged.unmeasured, doubts, room, starts)
                why = self._why_none_leaves(node)
                return _stopped_by(why, drain) if why else drain
            booked = {sid: to for sid, to in {**ours, **moves}.items() if sid not in fresh}
            for sid in sorted(fresh, key=lambda sid: -(state.guests[sid].memory_taken or 0)):
                if sid in decided:
                    continue
                for holdout in self._decide(state, sid, fresh[sid], booked, sid not in moves):
                    decided[holdout.sid] = holdout
                    state = carried_out(state, holdout)
                    booked.update({holdout.sid: holdout.target} if holdout.target else {})

    def _why_none_leaves(self, node: str) -> str | None:
        return self._network.why_nothing_migrates(self._accepted, back_to=node)

    def _causes(
        self, state: Cluster, node: str, ours: Mapping[str, str], moves: Mapping[str, str]
    ) -> dict[str, str]:
        causes = {}
        for sid in residents(state, node):
            limits = self._fit.mobilities[sid].limits
            if ties := [one.text for one in limits if one.blocks and one.code in BINDING]:
                causes[sid] = f"it cannot migrate: {listing(ties)}"
            elif not state.under_ha(sid):
                causes[sid] = "it is outside HA"
            elif sid not in moves:
                causes[sid] = self._why_it_stays(state, sid)
            elif sid in self._never_shutdown and state.guests[sid].is_container:
                causes[sid] = "HA would move it, and a container restarts when it moves"
        leaving = {sid: to for sid, to in {**ours, **moves}.items() if sid not in causes}
        for sid, reasons in self._fit.arrivals(leaving, codes=BINDING).refused.items():
            causes[sid] = f"HA would send it to {leaving.pop(sid)}, but {clauses(reasons)}"
        for target, use in self._fit.arrivals(leaving).memory.items():
            for sid in use.unfitting:
                causes[sid] = f"HA would send it to {target}, {gibibytes(use.short)} short"
        return causes

    def _why_it_stays(self, state: Cluster, sid: str) -> str:
        here = state.guests[sid].node
        state = replace(
            state, nodes={**state.nodes, here: replace(state.nodes[here], status="maintenance")}
        )
        fit, others = self._fit.on(state), (name for name in state.nodes if name != here)
        verdicts = (fit.judge([sid], other, codes=RULES & BINDING) for other in others)
        told = [clauses(reason for verdict in verdicts for reason in verdict.reasons)]
        if partners := self._rules.partners(sid):
            told.append(f"it is kept together with {listing(sorted(partners))}")
        return "; ".join(filter(None, told)) or "HA finds no node for it"

    def _decide(
        self, state: Cluster, sid: str, reason: str, booked: Mapping[str, str], stays: bool
    ) -> list[Holdout]:
        if self._choice == "leave" and stays:
            return [Holdout(sid, reason, "leave")]
        if self._would_restart_protected(state, sid):
            return [Holdout(sid, f"{reason}; {_PROTECTED}")]
        if "migrate" in self._choice:
            group = self._group(state, sid)
            target, against = self._roomiest(state, group, booked)
            if target:
                return self._migrations(group, reason, target)
            reason += "; no other node can take it"
            if more := [one.text for one in against if one.text not in reason]:
                reason += f" ({listing(dict.fromkeys(more), 3)})"
        if "shutdown" not in self._choice:
            return [Holdout(sid, reason)]
        if sid in self._never_shutdown:
            return [Holdout(sid, f"{reason}; {_PROTECTED}")]
        if (guest := state.guests[sid]).running and guest.status != "running":
            # Proxmox refuses the request, or the guest never sees it and HA cuts its power.
            return [Holdout(sid, f"{reason}; it is {guest.status}, so it cannot shut down")]
        return [Holdout(sid, reason, "shutdown")]

    def _group(self, state: Cluster, sid: str) -> list[str]:
        partners = self._rules.partners(sid) if state.under_ha(sid) else ()
        here = residents(state, state.guests[sid].node) if partners else ()
        return [sid, *(one for one in here if one in partners and state.under_ha(one))]

    def _would_restart_protected(self, state: Cluster, sid: str) -> bool:
        group = self._never_shutdown.intersection(self._group(state, sid))
        return any(state.guests[one].is_container for one in group)

    @staticmethod
    def _migrations(group: list[str], reason: str, target: str) -> list[Holdout]:
        reasons = [reason, *(f"it is kept together with {group[0]}" for _one in group[1:])]
        return [Holdout(*pair, "migrate", target) for pair in zip(group, reasons, strict=True)]

    def _roomiest(
        self,
        state: Cluster,
        group: list[str],
        booked: Mapping[str, str],
        codes: Codes = BINDING,
        avoid: Collection[str] = (),
    ) -> tuple[str | None, list[Reason]]:
        """And what stands against the others."""
        by_then, fullness = self._fit.on(state), {}
        against: list[Reason] = []
        for name in (name for name in self._targets(group) if name not in avoid):
            if reasons := self._against(by_then, group, name, booked, codes):
                against += reasons
            elif (use := self._use_with(group, name, booked)) and use.short:
                text = self._fit.memory.shortage(name, use)
                against.append(Reason("memory", group[0], name, None, text))
            elif use:
                fullness[name] = use.needed / use.total
        return min(fullness, key=fullness.__getitem__, default=None), against

    def _targets(self, group: list[str]) -> list[str]:
        source = self._cluster.guests[group[0]].node
        return sorted(self._cluster.nodes.keys() - {source, *self._no_targets})

    def _against(
        self, by_then: Fit, group: list[str], node: str, booked: Mapping[str, str], codes: Codes
    ) -> Sequence[Reason]:
        """All but memory. Rules see the guests where they are by then."""
        return (
            by_then.judge(group, node, codes=RULES & codes).reasons
            or self._fit.judge(group, node, codes=codes - RULES - {"memory"}, booked=booked).reasons
            or self._against_partners(group, node, codes)
        )

    def _against_partners(self, group: list[str], node: str, codes: Codes) -> Sequence[Reason]:
        """Asked to move a guest, HA takes its partners along, even those that are to stay."""
        cluster = self._cluster
        partners = self._rules.partners(group[0]) if cluster.under_ha(group[0]) else ()
        riders = [
            cluster.guests[sid]
            for sid in sorted(partners)
            if sid not in group and sid in cluster.guests and cluster.under_ha(sid)
        ]
        return [
            Reason("keep-together", group[0], node, None, f"HA would take {one.sid} along")
            for one in riders
            if one.node != node
            if one.running or not self._fit.judge([one], node, codes=codes & LASTING).fits
        ]

    def _use_with(self, group: list[str], node: str, booked: Mapping[str, str]) -> MemoryUse | None:
        """Once the booked guests have come and gone. None without figures."""
        guests = self._cluster.guests
        moves = {sid: to for sid, to in booked.items() if node in (to, guests[sid].node)}
        uses, unmeasured = self._fit.memory.after(moves | dict.fromkeys(group, node), ())
        return uses.get(node) if set(group).isdisjoint(unmeasured) else None


def _stopped_by(reason: str, drain: Drain) -> Drain:
    """Each guest that would migrate stops the run."""
    moving = [*drain.moves, *(one.sid for one in drain.by("migrate"))]
    others = [one for one in drain.holdouts if one.action != "migrate"]
    holdouts = [*(Holdout(sid, reason) for sid in moving), *others]
    return Drain(drain.node, {}, holdouts, (), starts=drain.starts)


def carried_out(cluster: Cluster, holdout: Holdout) -> Cluster:
    guest, resources = cluster.guests[holdout.sid], dict(cluster.resources)
    if holdout.action in ("stop", "leave"):
        return cluster
    cores, memory = (usage_of(guest) or (0, 0))[0], guest.memory_taken or 0
    nodes = {**cluster.nodes, guest.node: _loaded(cluster.nodes[guest.node], -cores, -memory)}
    if holdout.target:
        nodes[holdout.target] = _loaded(nodes[holdout.target], cores, memory)
        guest = replace(guest, node=holdout.target)
    else:
        guest = replace(guest, status="stopped", cpu=0, mem=0)
        if cluster.under_ha(guest.sid):
            resources[guest.sid] = replace(resources[guest.sid], state="stopped")
    guests = {**cluster.guests, guest.sid: guest}
    return replace(cluster, nodes=nodes, guests=guests, resources=resources)


def _loaded(node: Node, cores: float, memory: float) -> Node:
    if node.cpu is None or node.mem is None or not node.maxcpu:
        return node
    cpu, mem = node.cpu + cores / node.maxcpu, node.mem + round(memory)
    return replace(node, cpu=max(0, cpu), mem=max(0, mem))


def _is_container(sid: str) -> bool:
    return sid.startswith("ct:")


def _restart(sid: str) -> str:
    return " (a container: it restarts)" if _is_container(sid) else ""
