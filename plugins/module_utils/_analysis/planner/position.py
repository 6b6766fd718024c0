"""The cluster at one step of a plan: who may move, and what a move does to the load."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..._model.cluster import Cluster
from ..._model.errors import RefusedError
from ..._model.load import (
    Amount,
    capacity_of,
    imbalance,
    load_of,
    node_loads,
    size_of,
    static_size,
    usage_of,
)
from ..._model.phrases import listing
from ..._model.rules import EffectiveRules
from ..._policy.document import FailoverSettings, Selection
from ..capacity.failover import Loss, failover
from ..history.expected_load import ExpectedLoad
from ..placement.fit import Fit
from ..placement.needs import device_needs
from ..placement.reason import ALL, NEEDS, Codes
from .week import Hours, Week

_ROUNDING = 1e-7
_DEVICES: Codes = frozenset({"device-busy"})
_NODE_RULE: Codes = frozenset({"node-rule", "failback", "not-preferred"})


@dataclass(frozen=True)
class PlanOptions:
    target: float = 10  # percent of imbalance
    max_memory: float = 90  # percent of a node's memory, after it has taken a guest
    max_moves: int | None = None  # guests
    min_gain: float | None = None  # points of imbalance for a move, when the target is too far
    protect_failover: bool = True
    include_unmanaged: bool = False
    need_configs: bool = False  # a guest whose mobility is unknown stays
    protected: Selection | None = None
    held: Mapping[str, str] = field(default_factory=dict)  # sid: why it must stay
    over: str = "now"
    expected: ExpectedLoad | None = None  # what `over: week` plans on
    goal: str = "balance"
    failover: FailoverSettings = field(default_factory=FailoverSettings)  # the policy's
    effort: float = 6e6  # of the search for a repair; see `Effort`

    def lacks_expected_load(self, cluster: Cluster) -> bool:
        """Static mode needs none: configured sizes are the same all week. Nor does a repair."""
        follows_load = cluster.crs.mode != "static" and not self.repairs
        return self.over == "week" and self.expected is None and follows_load

    @property
    def repairs(self) -> bool:
        return self.goal == "failover"


@dataclass(frozen=True)
class GuestGroup:
    """A guest and those kept together with it."""

    sids: tuple[str, ...]
    source: str
    demand: Amount  # what it adds to a node's load
    memory: float


@dataclass(frozen=True)
class Position:
    cluster: Cluster
    limits: PlanOptions
    fit: Fit
    week: Week | None = None  # with it, loads and imbalances are its means

    @classmethod
    def of(cls, cluster: Cluster, limits: PlanOptions) -> Position:
        position = cls(cluster, limits, Fit(cluster, max_memory=limits.max_memory))
        measured = position.loads.keys() & node_loads(cluster, "dynamic").keys()
        online = (name for name, node in cluster.nodes.items() if node.online)
        if unknown := [name for name in online if name not in measured]:
            raise RefusedError(
                f"The load of {listing(unknown)} is unknown, so no move can be judged. A node"
                " reports it shortly after it starts; a snapshot needs cpu, mem, maxcpu and maxmem."
            )
        if limits.expected and position.loads and position.mode == "dynamic":
            return replace(position, week=Week.expected(cluster, limits.expected))
        return position

    @property
    def rules(self) -> EffectiveRules:
        return self.fit.rules

    @property
    def mode(self) -> str:
        """The measure of load: Proxmox's own, or its balancer would undo the plan."""
        return "static" if self.cluster.crs.mode == "static" else "dynamic"

    @cached_property
    def loads(self) -> Mapping[str, float]:
        """By online node."""
        if self.week:
            return {node: self.week.mean(node) for node in self.week.loads}
        return node_loads(self.cluster, self.mode)

    @property
    def imbalance(self) -> float:
        return self.week.imbalance if self.week else 100 * imbalance(list(self.loads.values()))

    @property
    def on_target(self) -> bool:
        if self.limits.repairs:
            return all(loss.survived for loss in self.losses.values())
        return self.imbalance <= self.limits.target + _ROUNDING

    @cached_property
    def losses(self) -> Mapping[str, Loss]:
        return failover(self.cluster, self.limits.failover, self.fit.mobilities)

    @property
    def fatal(self) -> set[str]:
        """The nodes whose loss is not survived."""
        return {node for node, loss in self.losses.items() if loss.survived is False}

    def capacity(self, node: str) -> Amount:
        return capacity_of(self.cluster.nodes[node]) or (0, 0)

    def room(self, node: str) -> float:
        return self.fit.memory.room(node) or 0

    def imbalance_after(self, group: GuestGroup, target: str) -> float:
        if week := self._week_after(group, target):
            return week.imbalance
        loads = dict(self.loads)
        loads[group.source] -= load_of(group.demand, self.capacity(group.source))
        loads[target] += load_of(group.demand, self.capacity(target))
        return 100 * imbalance(list(loads.values()))

    def hourly_load(self, group: GuestGroup, node: str) -> Hours:
        """What it would add to that node over the week."""
        guests, expected = map(self.cluster.guests.__getitem__, group.sids), self.limits.expected
        return expected.on_node(guests, self.cluster.nodes[node]) if expected else ()

    def group(self, sid: str) -> tuple[str, ...]:
        return tuple(sorted(self.rules.group(sid)))

    def guest_group(self, sid: str) -> GuestGroup:
        """For a guest that `why_held` lets go."""
        sids = self.group(sid)
        guests = [self.cluster.guests[member] for member in sids]
        taken = [guest.memory_taken or 0 for guest in guests]
        if self.mode == "static":
            amounts = [static_size(self.cluster, guest) or (0, 0) for guest in guests]
        else:  # a node's measured load changes by what the guest takes there
            busy = [(usage_of(guest) or (0, 0))[0] for guest in guests]
            amounts = list(zip(busy, taken, strict=True))
        cores, memory = zip(*amounts, strict=True)
        return GuestGroup(sids, guests[0].node, (sum(cores), sum(memory)), sum(taken))

    def movable_groups(self) -> list[GuestGroup]:
        together = self.rules.together
        first = {group: min(group) for group in set(together.values())}
        leaders = (s for s in self.cluster.guests if s not in together or s == first[together[s]])
        return [self.guest_group(sid) for sid in sorted(leaders) if not self.why_held(sid)]

    def why_held(self, sid: str) -> str | None:
        """Why the guest must stay where it is, as a phrase that follows its name."""
        if why := self._why_held_itself(sid) or self._why_ha_holds(sid):
            return why
        if sid not in self.rules.together:
            return None
        key = self.rules.together[sid], self.cluster.guests[sid].node
        if key not in self._held_groups:
            self._held_groups[key] = self._why_group_held(*key)
        return self._held_groups[key]

    @cached_property
    def _held_groups(self) -> dict[tuple[frozenset[str], str], str | None]:
        return {}

    def _why_group_held(self, group: frozenset[str], node: str) -> str | None:
        for partner in sorted(group):
            why = self._why_held_itself(partner) or self._why_ha_holds(partner)
            if not why and self.cluster.guests[partner].node != node:
                why = "runs on another node"
            if not why and (own := self.rules.group(partner)) is not group and own != group:
                why = "is in another group too"
            if why:
                return f"is kept together with {self.cluster.label(partner)}, which {why}"
        return None

    def why_not(self, group: GuestGroup, node: str, *, any_zone: bool = False) -> str | None:
        """Why it cannot go there now. `any_zone`: its node rule is about to be rewritten."""
        codes = ALL - _NODE_RULE if any_zone else ALL
        reasons = self.fit.judge(group.sids, node, "live", codes=codes).reasons
        # It must also be able to start there, after its next shutdown or a crash.
        reasons = reasons or self.fit.judge(group.sids, node, "cold", codes=NEEDS).reasons
        return reasons[0].text if reasons else None

    def why_not_preferred(self, group: GuestGroup, node: str) -> str | None:
        reasons = self.fit.judge(group.sids, node, "live", codes=_NODE_RULE).reasons
        return reasons[0].text if reasons else None

    def preferred(self, group: GuestGroup) -> list[str]:
        """From any other node, failback or the balancer would take it away again."""
        return self.rules.preferred(group.sids[0], self.loads)

    def destinations(self, group: GuestGroup) -> list[str]:
        """Where it may go, room and rivals aside."""
        nodes = [n for n in self.preferred(group) if n == group.source or n in self._reachable]
        for sid in group.sids:
            nodes = self.fit.meeting_needs(sid, self.fit.meeting_needs(sid, nodes, "live"), "cold")
            if any(device_needs(self.cluster.guests[sid])):
                nodes = [n for n in nodes if self.fit.judge([sid], n, codes=_DEVICES).fits]
        return nodes

    @cached_property
    def _reachable(self) -> set[str]:
        return set(self.fit.taking_migrations())

    def rivals(self, group: GuestGroup) -> list[str]:
        """Stopped ones too: HA refuses a move to their node."""
        rivals = {rival for sid in group.sids for rival in self.rules.rivals(sid)}
        return sorted(rival for rival in rivals if rival in self.cluster.guests)

    def after(self, group: GuestGroup, target: str) -> Position:
        nodes, guests = dict(self.cluster.nodes), dict(self.cluster.guests)
        cores = sum((usage_of(guests[sid]) or (0, 0))[0] for sid in group.sids)
        for name, sign in ((group.source, -1), (target, 1)):
            node = nodes[name]
            cpu = (node.cpu or 0) + sign * cores / self.capacity(name)[0]
            mem = round((node.mem or 0) + sign * group.memory)
            nodes[name] = replace(node, cpu=max(cpu, 0), mem=max(mem, 0))
        guests.update({sid: replace(guests[sid], node=target) for sid in group.sids})
        manager = self.cluster.manager
        if manager is not None:
            managed = (sid for sid in group.sids if sid in manager.services)
            moved = {sid: replace(manager.services[sid], node=target) for sid in managed}
            manager = replace(manager, services={**manager.services, **moved})
        cluster = replace(self.cluster, nodes=nodes, guests=guests, manager=manager)
        fit = self.fit.on(cluster, dict.fromkeys(group.sids, target))
        return replace(self, cluster=cluster, fit=fit, week=self._week_after(group, target))

    def holding(self, held: Mapping[str, str]) -> Position:
        return replace(self, limits=replace(self.limits, held={**held, **self.limits.held}))

    def under_rules_of(self, cluster: Cluster) -> Position:
        changed = replace(self.cluster, rules=cluster.rules)
        return replace(self, cluster=changed, fit=self.fit.on(changed, {}))

    def _week_after(self, group: GuestGroup, target: str) -> Week | None:
        if self.week is None:
            return None
        lifted, landed = (self.hourly_load(group, node) for node in (group.source, target))
        return self.week.after(group.source, lifted, target, landed)

    def _why_held_itself(self, sid: str) -> str | None:
        guest = self.cluster.guests.get(sid)
        if guest is None:
            return "does not exist"
        if guest.template or not guest.running:
            return "is not running"
        if guest.node not in self.loads:
            return "is on a node that is not online"
        if sid in self.limits.held:
            return self.limits.held[sid]
        if guest.is_container:
            return "would be restarted by a move"
        if guest.lock:
            return f"is locked ({guest.lock})"
        if usage_of(guest) is None or size_of(guest) is None:
            return "has no load figures"
        known = self.fit.mobilities[sid]
        if known.kind == "immobile" or (known.kind == "unknown" and self.limits.need_configs):
            return f"cannot be moved safely ({'; '.join(known.reasons)})"
        return None

    def _why_ha_holds(self, sid: str) -> str | None:
        resource = self.cluster.resources.get(sid)
        if resource is not None and resource.pinned:
            return "is pinned"
        if resource is None or not resource.managed:
            alone = self.limits.include_unmanaged and sid not in self.rules.together
            return None if alone else "is not managed by HA"
        service = self.cluster.services.get(sid)
        state = service.state if service else resource.requested
        if resource.requested != "started" or state != "started":
            return f"is in HA state {resource.requested if state == 'started' else state}"
        return None
