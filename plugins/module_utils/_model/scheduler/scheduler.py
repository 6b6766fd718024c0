"""Where the HA resources are, what they weigh there, and which node Proxmox picks for one."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence

from ..cluster import MOVING, Cluster, NodeStatus, Service
from ..load import imbalance, load_of
from ..rules import EffectiveRules, effective_rules
from .topsis import node_scores
from .usage import NOTHING, Usage
from .votes import Votes

_NO_VOTES: Mapping[str, int] = {}


def occupied(service: Service) -> tuple[str, ...]:
    """The nodes that a resource counts on, by its state in the manager."""
    if service.state in ("stopped", "request_start"):
        return ()
    if service.target is None:
        return (service.node,)
    if service.state in MOVING:
        return service.node, service.target
    return (service.target if service.state == "request_start_balance" else service.node,)


class Scheduler:
    """The manager's view during a round. `services` holds the managed resources.

    Like Proxmox, it falls back to basic mode when an online node has no figures. `unknown`
    names the nodes and guests whose figures the configured mode needs and the snapshot lacks.
    """

    def __init__(
        self, cluster: Cluster, services: Mapping[str, Service], rules: EffectiveRules | None = None
    ) -> None:
        self.cluster = cluster
        self.crs = cluster.crs
        self.rules = rules or effective_rules(cluster)
        self.usage = Usage(cluster)
        self.services = {sid: services[sid] for sid in sorted(services)}
        self.pinned = {sid for sid, resource in cluster.resources.items() if resource.pinned}
        self.moving = {sid for sid, service in services.items() if service.state in MOVING}
        self.status = {name: node.status for name, node in sorted(cluster.nodes.items())}
        self._starting: dict[str, str] = {}  # sid: node
        self._unweighed = self._unweighed_guests()
        self._read_nodes()
        for sid, guest in cluster.guests.items():
            if guest.running and sid not in services:
                self.usage.occupy(sid, guest.node)
        for sid, service in services.items():
            for node in occupied(service):
                self.usage.occupy(sid, node)
            if not service.running:
                self._review_start(sid)

    def copy(self) -> Scheduler:
        twin = copy.copy(self)
        twin.usage, twin.services = self.usage.copy(), dict(self.services)
        twin.moving, twin.status = set(self.moving), dict(self.status)
        twin._starting, twin._votes = dict(self._starting), Votes()
        return twin

    def begin_round(self) -> None:
        for sid in [*self._starting, *self.moving]:
            self._review_start(sid)

    def set_status(self, node: str, status: NodeStatus) -> None:
        if self.status[node] == "offline":
            self.usage.measured.setdefault(node, NOTHING)
        self.status[node] = status
        self._read_nodes()

    def update(self, sid: str, service: Service) -> None:
        """Record a change. The next choice sees it, though measurements stay as they are."""
        old, self.services[sid] = self.services[sid], service
        if (old.state, old.node, old.target) == (service.state, service.node, service.target):
            return
        if sid in self.rules.together:
            self._votes.change(sid, self._vote(sid))
        if (before := occupied(old)) != (after := occupied(service)):
            for node in before:
                self.usage.occupy(sid, node, -1)
            for node in after:
                self.usage.occupy(sid, node)
        if service.state in MOVING:
            self.moving.add(sid)
        else:
            self.moving.discard(sid)
        self._review_start(sid)

    def imbalance(self) -> float:
        """From 0 to 1."""
        if self.mode == "basic":
            return 0.0
        used, capacity = self.usage.used(self.mode), self.usage.capacity
        return imbalance([load_of(used[node], capacity[node]) for node in self.online])

    def preferred(self, sid: str) -> tuple[str, ...]:
        table = self.rules.tables.get(sid)
        if table is None:
            return self.online
        # The resources of one rule share its table.
        if id(table) not in self._preferred:
            self._preferred[id(table)] = tuple(self.rules.preferred(sid, self.online))
        return self._preferred[id(table)]

    def barred(self, sid: str) -> set[str]:
        """The nodes that the resource's rivals occupy."""
        services, rivals = self.services, self.rules.rivals(sid)
        return {node for one in rivals if one in services for node in occupied(services[one])}

    def select(self, sid: str, *, stay: bool) -> str | None:
        """The node for a resource. With `stay`, its own node wins wherever the rules let it."""
        options: Sequence[str] = self.preferred(sid)
        if not options:
            return None
        service = self.services[sid]
        barred = self.barred(sid) if sid in self.rules.apart else ()
        group = self.rules.together.get(sid)
        votes = self._votes.of_partners(sid, group, self._vote) if group else _NO_VOTES
        if stay and self._may_linger(sid) and (service.node in votes or service.node not in barred):
            return service.node
        if barred:
            options = [node for node in options if node not in barred]
        if voted := [node for node in sorted(votes) if node in options]:
            return max(voted, key=votes.__getitem__)
        if service.maintenance_node in options:
            return service.maintenance_node
        if stay and service.node in options:
            return service.node
        return self._best(sid, options) if options else None

    def _may_linger(self, sid: str) -> bool:
        """Without failback, any allowed node will do."""
        resource, node = self.cluster.resources.get(sid), self.services[sid].node
        if resource is None or resource.fails_back or self.status[node] != "online":
            return False
        table = self.rules.tables.get(sid)
        return table is None or node in table

    def _vote(self, sid: str) -> str | None:
        """The online node where a resource is or is going."""
        nodes = occupied(self.services[sid]) if sid in self.services else ()
        return next((node for node in nodes[::-1] if self.status[node] == "online"), None)

    def _best(self, sid: str, options: Sequence[str]) -> str:
        usage = self.usage
        if self.mode == "basic" or len(options) == 1:
            return min(options, key=usage.occupants.__getitem__)
        ranking = node_scores(
            usage.expected(self.mode, self.online),
            [usage.capacity[node] for node in self.online],
            usage.sizes.get(sid, NOTHING),
        )
        return max(options, key=dict(zip(self.online, ranking, strict=True)).__getitem__)

    def _review_start(self, sid: str) -> None:
        if (node := self._starting.pop(sid, None)) is not None:
            self.usage.expect(sid, node, -1)
        service = self.services[sid]
        if service.state == "started" and not service.running:
            node = service.node
        elif service.state == "request_start_balance" or (
            service.state in MOVING and self.status[service.node] != "online"
        ):
            node = service.target
        else:
            return
        if node is not None:
            self._starting[sid] = node
            self.usage.expect(sid, node)

    def _read_nodes(self) -> None:
        self.online = tuple(node for node, status in self.status.items() if status == "online")
        self._votes = Votes()
        self._preferred: dict[int, tuple[str, ...]] = {}
        mode, usage = self.crs.mode, self.usage
        unmeasured = [
            node
            for node in self.online
            if mode != "basic" and (node not in usage.capacity or node not in usage.used(mode))
        ]
        self.mode = "basic" if unmeasured else mode
        self.unknown = [*unmeasured, *self._unweighed]

    def _unweighed_guests(self) -> list[str]:
        mode, guests = self.crs.mode, self.cluster.guests
        if mode == "basic":
            return []
        lacking = (guests.keys() - self.usage.sizes) | (guests.keys() - self.usage.weights(mode))
        return sorted(
            sid
            for sid in lacking
            if guests[sid].running and (mode == "static" or sid in self.services)
        )
