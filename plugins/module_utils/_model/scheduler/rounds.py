"""The HA manager's rounds, simulated. Every move, start and stop takes one round.

Proxmox handles every resource in every pass. Handling one does nothing unless it, a partner, a
rival or a node has changed since the last time, so only those that are due are visited here.
"""

from __future__ import annotations

import copy
import heapq
from collections.abc import Iterable

from ..cluster import CHANGING_NODE, MOVING, Cluster, NodeStatus, Service
from .balancer import BalancerPick, How, how_moved
from .move import Move
from .scheduler import Scheduler


class Rounds:
    def __init__(self, cluster: Cluster) -> None:
        self.scheduler = Scheduler(cluster, _services(cluster))
        self.number = 0
        self.moves: list[Move] = []
        self.fingerprint = 0  # the same whenever every resource is in the same state and place
        self.to_run = {sid for sid, one in cluster.resources.items() if one.requested == "started"}
        self._disabled = {sid for sid, one in cluster.resources.items() if one.state == "disabled"}
        self._fenced = {name for name, node in cluster.nodes.items() if node.offline}
        self._commands: dict[str, tuple[How, str]] = {}
        self._carried: list[tuple[str, str | None, str | None]] = []
        self._due: set[str] = set()
        self._awaited: set[str] = set()  # changed in this round; their node answers in the next
        self._answered: set[str] = set()
        self._wake_exposed()
        for sid, service in self.scheduler.services.items():
            if not (service.running and sid in self.to_run):
                self._awaited.add(sid)
                if service.state in MOVING and cluster.guests[sid].running:
                    self.scheduler.usage.carry(sid, service.node, service.target)

    def copy(self) -> Rounds:
        twin = copy.copy(self)
        twin.scheduler, twin.moves = self.scheduler.copy(), list(self.moves)
        twin.to_run, twin._fenced = set(self.to_run), set(self._fenced)
        twin._commands, twin._carried = dict(self._commands), []
        twin._due, twin._awaited = set(self._due), set(self._awaited)
        return twin

    @property
    def settled(self) -> bool:
        """Whether only the balancer, or an event, can change anything."""
        return not (self._due or self._awaited)

    def set_status(self, node: str, status: NodeStatus) -> None:
        self.scheduler.set_status(node, status)
        self._fenced.discard(node)
        self._wake_exposed()

    def fence(self, nodes: Iterable[str]) -> None:
        """The nodes have been offline for long enough."""
        self._fenced.update(nodes)
        services = self.scheduler.services.items()
        self._due.update([sid for sid, service in services if service.node in self._fenced])

    def start(self, sid: str) -> None:
        self.to_run.add(sid)
        self._due.add(sid)

    def command(self, migration: BalancerPick) -> None:
        for sid in (migration.sid, *migration.partners):
            self._commands[sid] = migration.how, migration.target
            self._due.add(sid)

    def play(self) -> None:
        """The part of a round that follows the balancer, and what the nodes then do."""
        self.number += 1
        self.scheduler.begin_round()
        self._answered, self._awaited = self._awaited, set()
        self._due |= self._answered
        while self._due:
            self._pass()
        self._commands.clear()
        for sid, source, target in self._carried:
            self.scheduler.usage.carry(sid, source, target)
        self._carried.clear()

    def _pass(self) -> None:
        services, rules = self.scheduler.services, self.scheduler.rules
        queued, self._due = self._due, set()
        queue, fenced = sorted(queued), []
        unpassed: dict[frozenset[str], list[str]] = {}  # of each group that was woken, last first
        while queue:
            sid = heapq.heappop(queue)
            if not self._handle(sid, services[sid]):
                continue
            self._due.add(sid)
            if services[sid].state == "fence":
                fenced.append(sid)
            group = rules.together.get(sid)
            partners = _partners_to_wake(sid, group, unpassed) if group else ()
            for other in (*partners, *rules.apart.get(sid, ())):
                if other < sid and other in services:
                    self._due.add(other)
                elif other not in queued and other in services:
                    queued.add(other)
                    heapq.heappush(queue, other)
        for sid in fenced:
            self._enter(sid, "recovery", services[sid].node)

    def _handle(self, sid: str, service: Service) -> bool:
        """Take the resource one step on; False when it stays as it is."""
        state = service.state
        if state == "started":
            return self._handle_started(sid, service)
        if state == "stopped":
            return self._handle_stopped(sid, service)
        if state == "recovery":
            return self._recover(sid, service)
        if state == "request_start":
            return self._place(sid, service)
        if sid in self._answered and state in CHANGING_NODE:
            return self._arrive(sid, service.target or service.node)
        if sid in self._answered and state == "request_stop":
            return self._enter(sid, "stopped", service.node)
        return False

    def _handle_started(self, sid: str, service: Service) -> bool:
        scheduler, node = self.scheduler, service.node
        status = scheduler.status[node]
        if status == "offline":
            return node in self._fenced and self._enter(sid, "fence", node)
        if sid not in self.to_run:
            self._carried.append((sid, node, None))
            return self._enter(sid, "request_stop", node)
        if sid in self._commands:
            return self._move(sid, *self._commands.pop(sid))
        home = node if status == "maintenance" else service.maintenance_node
        self._note(sid, service.running or sid in self._answered, home)
        target = scheduler.select(sid, stay=True) or node
        if target != node:
            self._note(sid, False, home if home == node else None)
            return self._move(sid, how_moved(sid), target)
        if home == node and status == "online":
            self._note(sid, scheduler.services[sid].running, None)
        return False

    def _handle_stopped(self, sid: str, service: Service) -> bool:
        node = service.node
        if sid in self._commands and self.scheduler.status[node] != "offline":
            return self._move(sid, *self._commands.pop(sid))
        if node in self._fenced and (sid in self.to_run or sid not in self._disabled):
            return self._enter(sid, "fence", node)
        return sid in self.to_run and self._enter(sid, "request_start", node)

    def _place(self, sid: str, service: Service) -> bool:
        if self.scheduler.crs.rebalance_on_start:
            target = self.scheduler.select(sid, stay=False) or service.node
            if target != service.node:
                self.moves.append(Move(sid, service.node, target, "relocate"))
                return self._enter(sid, "request_start_balance", service.node, target)
        return self._enter(sid, "started", service.node)

    def _recover(self, sid: str, service: Service) -> bool:
        target = self.scheduler.select(sid, stay=False)
        if target is None:
            return False
        self.moves.append(Move(sid, service.node, target, "recover"))
        if sid in self.to_run:
            self._carried.append((sid, service.node, target))
        return self._arrive(sid, target)

    def _move(self, sid: str, how: How, target: str) -> bool:
        service = self.scheduler.services[sid]
        self.moves.append(Move(sid, service.node, target, how))
        if service.state == "started":
            self._carried.append((sid, service.node, target))
        return self._enter(sid, how, service.node, target)

    def _arrive(self, sid: str, node: str) -> bool:
        return self._enter(sid, "started" if sid in self.to_run else "request_stop", node)

    def _enter(self, sid: str, state: str, node: str, target: str | None = None) -> bool:
        old = self.scheduler.services[sid]
        self.scheduler.update(sid, Service(state, node, target, False, old.maintenance_node))
        self.fingerprint ^= hash((sid, old.state, old.node, old.target))
        self.fingerprint ^= hash((sid, state, node, target))
        self._answered.discard(sid)
        self._awaited.add(sid)
        return True

    def _note(self, sid: str, running: bool, home: str | None) -> None:
        """Set the running mark and the maintenance node, which is no change of state."""
        old = self.scheduler.services[sid]
        if running != old.running or home != old.maintenance_node:
            self.scheduler.update(sid, Service(old.state, old.node, old.target, running, home))

    def _wake_exposed(self) -> None:
        """Those for which it can matter what nodes are online."""
        scheduler, rules = self.scheduler, self.scheduler.rules
        services, status = scheduler.services, scheduler.status
        self._due |= services.keys() & {*rules.tables, *rules.together, *rules.apart}
        self._due.update(
            [
                sid
                for sid, one in services.items()
                if one.maintenance_node or status[one.node] != "online"
            ]
        )


def _partners_to_wake(
    sid: str, group: frozenset[str], unpassed: dict[frozenset[str], list[str]]
) -> Iterable[str]:
    """All at first. After that, only those that the pass has visited since."""
    if group not in unpassed:
        unpassed[group] = sorted((one for one in group if one > sid), reverse=True)
        return group
    ahead, passed = unpassed[group], []
    while ahead and ahead[-1] < sid:
        passed.append(ahead.pop())
    return passed


def _services(cluster: Cluster) -> dict[str, Service]:
    """The managed resources as they stand. A freeze is passing, so it is looked through."""
    reported = cluster.services
    running = {node: Service("started", node, running=True) for node in cluster.nodes}
    services = {}
    for sid, resource in cluster.resources.items():
        guest, seen = cluster.guests.get(sid), reported.get(sid)
        if guest is None or not resource.managed:
            continue
        up = guest.running or (not guest.stopped and resource.requested == "started")
        service = running[guest.node] if up else Service("stopped", guest.node)
        if seen is not None and resource.requested != "disabled":
            under_way = seen.state in CHANGING_NODE and seen.target in cluster.nodes
            if seen.state == "error" or (under_way and seen.node == guest.node != seen.target):
                service = Service(seen.state, guest.node, seen.target, False, seen.maintenance_node)
            elif seen.maintenance_node:
                service = Service(service.state, guest.node, None, up, seen.maintenance_node)
        services[sid] = service
    return services
