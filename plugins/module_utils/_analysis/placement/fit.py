"""May this guest go to that node? Nothing else answers that, so no two answers can differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..._model.cluster import Cluster, Guest
from ..._model.load import occupies_node
from ..._model.rules import EffectiveRules, effective_rules
from ..._policy.document import FailoverSettings
from .devices import Holdings, holdings
from .limit import Limit
from .memory import MemoryBudget, MemoryUse
from .mobility import Mobilities, mobility, mobility_of
from .needs import device_needs
from .reason import ALL, NEEDS, NODE, RULES, WAY_BACK, Code, Codes, Reason, Verdict, Way
from .rule_reasons import RuleJudge

_OF_LIMITS = NEEDS | WAY_BACK
_Found = Iterator[tuple[Reason, bool]]  # each with whether it is known


@dataclass(frozen=True)
class Arrivals:
    """Many moves at once, as HA would make them, heeding nothing but its rules."""

    refused: Mapping[str, Sequence[Reason]]  # by sid; memory is told apart
    in_doubt: Mapping[str, Sequence[Reason]]  # by sid: a known hazard that cannot be checked
    memory: Mapping[str, MemoryUse]  # of each node that gains a guest
    unmeasured: Sequence[str]  # nodes and guests without the figures to judge by


def way_of(guest: Guest) -> Way:
    """How a move takes it to another node."""
    return "restart" if guest.stopped or guest.is_container else "live"


class Fit:
    """Build one for a cluster, ask it often, and get the next from `on`."""

    def __init__(
        self,
        cluster: Cluster,
        settings: FailoverSettings | None = None,
        *,
        max_memory: float | None = None,
        mobilities: Mobilities | None = None,
        rules: EffectiveRules | None = None,
    ) -> None:
        """`max_memory`, in percent of a node, takes the place of the settings' host reserve."""
        self.cluster = cluster
        self.mobilities = mobility(cluster) if mobilities is None else mobilities
        self._settings, self._max_memory = settings or FailoverSettings(), max_memory
        self._rules = rules

    def on(self, cluster: Cluster, moved: Mapping[str, str] | None = None) -> Fit:
        """For a later state of the same nodes, with guests moved or added, or other rules.

        `moved` (sid: node) promises that nothing else has changed, which saves a count of memory.
        """
        rules = self._rules if cluster.rules is self.cluster.rules else None
        later = Fit(
            cluster,
            self._settings,
            max_memory=self._max_memory,
            mobilities=self.mobilities,
            rules=rules,
        )
        if moved is not None:
            later.memory = self.memory.once_moved(cluster, moved)
        return later

    @property
    def rules(self) -> EffectiveRules:
        if self._rules is None:
            self._rules = effective_rules(self.cluster)
        return self._rules

    @cached_property
    def memory(self) -> MemoryBudget:
        return MemoryBudget(self.cluster, self._settings, self._max_memory)

    def judge(
        self,
        guests: Iterable[str | Guest],
        node: str,
        way: Way | None = None,
        *,
        codes: Codes = ALL,
        booked: Mapping[str, str] | None = None,
    ) -> Verdict:
        """Of guests that arrive together, after those that are `booked` (sid: node).

        Without a `way`, each comes as a move brings it. One that does not exist yet is given as a
        Guest, on any node, with the way "new". Only `codes` are looked at.
        """
        group = [self.cluster.guests[one] if isinstance(one, str) else one for one in guests]
        found: list[tuple[Reason, bool]] = []
        for guest in group:
            how = way or way_of(guest)
            if not codes.isdisjoint(NODE):
                found += self._by_node(guest, node, how)
            if not codes.isdisjoint(RULES):
                found += ((one, True) for one in self._rule_judge.reasons(guest.sid, node, how))
            if not codes.isdisjoint(_OF_LIMITS):
                found += self._by_needs(guest, node, how)
        sids = {guest.sid for guest in group}
        others = (sid for sid, to in (booked or {}).items() if to == node and sid not in sids)
        ahead = [self.cluster.guests[sid] for sid in others]
        if "device-busy" in codes:
            taken = Counter((node, need) for guest in ahead for need in device_needs(guest))
            found += (one for guest in group for one in self._by_devices(guest, node, way, taken))
        if "memory" in codes:
            found += self._by_memory(group, ahead, node, way)
        return Verdict(
            tuple(reason for reason, known in found if known and reason.code in codes),
            tuple(reason for reason, known in found if not known and reason.code in codes),
        )

    def meeting_needs(
        self, sid: str, nodes: Iterable[str], way: Way, codes: Codes = NEEDS
    ) -> list[str]:
        """Those of the nodes against which `judge` finds none of the guest's needs. It is quick."""
        guest, left = self.cluster.guests[sid], list(nodes)
        for limit in self._limits(guest):
            if limit.binds and limit.code in codes:
                left = [
                    node
                    for node in left
                    if _stays(guest, node, way) or not limit.refuses(node, way)
                ]
        return left

    def taking_migrations(self) -> list[str]:
        """The nodes against which `judge` finds no reason in NODE, whoever comes."""
        network = self.mobilities.offers.migration_network
        nodes = self.cluster.nodes.items()
        return [name for name, node in nodes if node.online and not network.fault(name)]

    def arrivals(
        self, moves: Mapping[str, str], recovered: Collection[str] = (), codes: Codes = ALL
    ) -> Arrivals:
        """In their order. The `recovered` start cold, and the others are moved."""
        refused: dict[str, list[Reason]] = {}
        in_doubt: dict[str, list[Reason]] = {}
        taken: Holdings = Counter()
        for sid, node in moves.items():
            guest = self.cluster.guests[sid]
            way = "cold" if sid in recovered else way_of(guest)
            found = [] if way == "cold" else list(self._by_node(guest, node, way))
            if self._limits(guest):
                found += self._by_needs(guest, node, way, doubts_only=True)
            if self.mobilities.offers.devices.mappings:
                found += self._by_devices(guest, node, way, taken)
            for reason, known in found:
                if reason.code in codes:
                    (refused if known else in_doubt).setdefault(sid, []).append(reason)
        return Arrivals(refused, in_doubt, *self.memory.after(moves, recovered))

    @cached_property
    def _rule_judge(self) -> RuleJudge:
        return RuleJudge(self.cluster, self.rules)

    @cached_property
    def holdings(self) -> Holdings:
        guests = self.cluster.guests.values()
        return holdings(one for one in guests if one.running or occupies_node(self.cluster, one))

    def _limits(self, guest: Guest) -> Sequence[Limit]:
        known = self.mobilities.get(guest.sid)
        return (known or mobility_of(guest, self.mobilities.offers)).limits

    def _by_node(self, guest: Guest, node: str, way: Way) -> _Found:
        nodes, migrates = self.cluster.nodes, way in ("live", "restart") and node != guest.node
        for name in (guest.node, node) if migrates else (node,):
            if nodes[name].offline:
                yield _reason("node-offline", guest, node, f"{name} is offline"), True
        if nodes[node].status == "maintenance":
            yield _reason("node-maintenance", guest, node, f"{node} is in maintenance"), True
        network = self.mobilities.offers.migration_network
        if migrates and (fault := network.fault(node)):
            yield _reason("migration-network", guest, node, fault), True
        elif migrates and not network.is_known(node):
            text = f"no address of {node} in the migration network {network.cidr} can be seen"
            yield _reason("migration-network", guest, node, text), False

    def _by_needs(self, guest: Guest, node: str, way: Way, doubts_only: bool = False) -> _Found:
        if _stays(guest, node, way):
            return
        offers = self.mobilities.offers
        for limit in (
            mobility_of(guest, offers, node).limits if way == "new" else self._limits(guest)
        ):
            if limit.refuses(node, way):
                yield _reason(limit.code, guest, node, limit.text), True
            elif limit.leaves_open(node, way) and not (doubts_only and limit.sure_on is None):
                yield _reason(limit.code, guest, node, limit.text), False

    def _by_devices(self, guest: Guest, node: str, way: Way | None, taken: Holdings) -> _Found:
        """Adds what the guest takes to `taken`."""
        if node == guest.node and way != "new":
            return
        devices = self.mobilities.offers.devices
        for need in device_needs(guest):
            capacity = devices.capacity(need, node)
            what = " ".join(filter(None, [need.mapping, need.mdev]))
            if capacity is None:
                if need.mdev:
                    text = f"whether {node} has a free {what} was not read"
                    yield _reason("device-busy", guest, node, text), False
            elif self.holdings[node, need] + taken[node, need] >= capacity:
                text = f"no {what} is free on {node}, which has {capacity}"
                yield _reason("device-busy", guest, node, text), True
            else:
                taken[node, need] += 1

    def _by_memory(
        self, group: Sequence[Guest], ahead: Sequence[Guest], node: str, way: Way | None
    ) -> _Found:
        arriving = [guest for guest in group if way == "new" or guest.node != node]
        if not arriving:
            return
        use = self.memory.with_guests(node, ahead, arriving, boots=way in ("cold", "new"))
        if use is None:
            yield _reason("memory", arriving[0], node, f"the room on {node} is not known"), False
        elif use.short:
            yield _reason("memory", arriving[0], node, self.memory.shortage(node, use)), True


def _stays(guest: Guest, node: str, way: Way) -> bool:
    return node == guest.node and way in ("live", "restart")


def _reason(code: Code, guest: Guest, node: str, text: str) -> Reason:
    return Reason(code, guest.sid, node, None, text)
