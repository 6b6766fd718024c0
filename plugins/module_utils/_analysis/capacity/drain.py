"""What it takes to empty a node: whom HA moves, and what becomes of the others."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from ..._model.cluster import Cluster, Node
from ..._model.load import occupies_node, usage_of
from ..._model.phrases import count, gibibytes, listing
from ..._model.scheduler.forecast import forecast
from ..._policy.document import FailoverSettings
from ..placement.fit import Fit
from ..placement.reason import ON_REQUEST, RULES, WAY_BACK, Reason, clauses

CHOICES = ("stop", "migrate", "shutdown", "migrate_or_shutdown", "leave")
Action = Literal["stop", "migrate", "shutdown", "leave"]

# A lock passes, and the run waits for that.
_BINDING = (ON_REQUEST | WAY_BACK) - {"lock"}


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

    def by(self, action: Action) -> list[Holdout]:
        return [holdout for holdout in self.holdouts if holdout.action == action]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self, cluster: Cluster) -> Iterator[str]:
        yield f"{self.node}: HA moves {count(len(self.moves), 'guest')}"
        for sid, target in self.moves.items():
            yield f"  {cluster.label(sid)} to {target}{_restart(sid)}"
        for one in self.holdouts:
            fate = {
                "stop": "stops the run",
                "leave": "stays",
                "migrate": f"is migrated to {one.target}{_restart(one.sid)} and back",
                "shutdown": "is shut down, and started again afterwards",
            }[one.action]
            yield f"  {cluster.label(one.sid)} {fate}: {one.reason}"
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


class DrainPlanner:
    """Each drain is forecast from the cluster as it is now, since guests return in between."""

    def __init__(self, cluster: Cluster, choice: str, settings: FailoverSettings) -> None:
        # A node in maintenance will have left it.
        self._cluster = replace(
            cluster,
            manager=None,
            nodes={
                name: node if node.offline else replace(node, status="online")
                for name, node in cluster.nodes.items()
            },
        )
        self._choice = choice
        self._fit = Fit(self._cluster, settings)
        self._rules = self._fit.rules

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
            troubles = self._troubles(state, node, ours, moves)
            fresh = {sid: reason for sid, reason in troubles.items() if sid not in decided}
            if not fresh:
                judged = self._fit.arrivals({**ours, **moves})
                doubts = {sid: clauses(reasons) for sid, reasons in judged.in_doubt.items()}
                holdouts = [decided[sid] for sid in sorted(decided)]
                return Drain(node, moves, holdouts, judged.unmeasured, doubts)
            booked = {sid: to for sid, to in {**ours, **moves}.items() if sid not in fresh}
            for sid in sorted(fresh, key=lambda sid: -(state.guests[sid].memory_taken or 0)):
                if sid in decided:
                    continue
                for holdout in self._decide(state, sid, fresh[sid], booked, sid not in moves):
                    decided[holdout.sid] = holdout
                    state = _carried_out(state, holdout)
                    booked.update({holdout.sid: holdout.target} if holdout.target else {})

    def _troubles(
        self, state: Cluster, node: str, ours: Mapping[str, str], moves: Mapping[str, str]
    ) -> dict[str, str]:
        troubles = {}
        for sid in residents(state, node):
            limits = self._fit.mobilities[sid].limits
            if ties := [one.text for one in limits if one.blocks and one.code in _BINDING]:
                troubles[sid] = f"it cannot migrate: {listing(ties)}"
            elif not state.under_ha(sid):
                troubles[sid] = "it is outside HA"
            elif sid not in moves:
                troubles[sid] = self._why_it_stays(state, sid)
        leaving = {sid: to for sid, to in {**ours, **moves}.items() if sid not in troubles}
        for sid, reasons in self._fit.arrivals(leaving, codes=_BINDING).refused.items():
            troubles[sid] = f"HA would send it to {leaving.pop(sid)}, but {clauses(reasons)}"
        for target, use in self._fit.arrivals(leaving).memory.items():
            for sid in use.unfitting:
                troubles[sid] = f"HA would send it to {target}, {gibibytes(use.short)} short"
        return troubles

    def _why_it_stays(self, state: Cluster, sid: str) -> str:
        here = state.guests[sid].node
        state = replace(
            state, nodes={**state.nodes, here: replace(state.nodes[here], status="maintenance")}
        )
        fit, others = self._fit.on(state), (name for name in state.nodes if name != here)
        verdicts = (fit.judge([sid], other, codes=RULES & _BINDING) for other in others)
        told = [clauses(reason for verdict in verdicts for reason in verdict.reasons)]
        if partners := self._rules.partners(sid):
            told.append(f"it is kept together with {listing(sorted(partners))}")
        return "; ".join(filter(None, told)) or "HA finds no node for it"

    def _decide(
        self, state: Cluster, sid: str, reason: str, booked: Mapping[str, str], stays: bool
    ) -> list[Holdout]:
        if self._choice == "leave" and stays:
            return [Holdout(sid, reason, "leave")]
        if "migrate" in self._choice:
            here = residents(state, state.guests[sid].node)
            partners = self._rules.partners(sid) if state.under_ha(sid) else ()
            party = [sid, *(one for one in here if one in partners and state.under_ha(one))]
            target, against = self._roomiest(state, party, booked)
            if target:
                along = f"it is kept together with {sid}"
                return [
                    Holdout(one, reason if one == sid else along, "migrate", target)
                    for one in party
                ]
            reason += "; no other node can take it"
            if more := [one.text for one in against if one.text not in reason]:
                reason += f" ({listing(dict.fromkeys(more), 3)})"
        return [Holdout(sid, reason, "shutdown" if "shutdown" in self._choice else "stop")]

    def _roomiest(
        self, state: Cluster, party: list[str], booked: Mapping[str, str]
    ) -> tuple[str | None, list[Reason]]:
        """And what stands against the others. Rules see the guests where they are by then."""
        by_then, fullness = self._fit.on(state), {}
        against: list[Reason] = []
        guests = [self._cluster.guests[sid] for sid in party]
        for name in sorted(state.nodes.keys() - {guests[0].node}):
            reasons = (
                by_then.judge(party, name, codes=RULES & _BINDING).reasons
                or self._fit.judge(party, name, codes=_BINDING - RULES, booked=booked).reasons
            )
            against += reasons
            ahead = [self._cluster.guests[sid] for sid, to in booked.items() if to == name]
            if not reasons and (use := self._fit.memory.with_guests(name, ahead, guests)):
                fullness[name] = use.needed / use.total
        return min(fullness, key=fullness.__getitem__, default=None), against


def _carried_out(cluster: Cluster, holdout: Holdout) -> Cluster:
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


def _restart(sid: str) -> str:
    return " (a container: it restarts)" if sid.startswith("ct:") else ""
