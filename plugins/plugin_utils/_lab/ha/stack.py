"""The whole HA stack, and the passing of time."""

from __future__ import annotations

from collections import defaultdict

from ....module_utils._model.cluster import ROUND_SECONDS
from ..cluster import broadcast, guests, power
from ..cluster.world import World
from .agent import IDLE, Agent
from .manager import Manager
from .status import LOCK_SECONDS, SUCCESS, AgentStatus, Disarm, HaStatus, Managed, Result
from .view import View


class Stack:
    def __init__(self, world: World) -> None:
        self.world = world
        self.status = HaStatus({name: AgentStatus() for name in world.hosts})
        self.view = View(world, self.status)
        self._manager = Manager(world, self.status, self.view)
        self._agents = [Agent(world, self.status, host) for host in world.hosts.values()]
        self._revision = -1
        recorded = world.origin.manager
        in_maintenance = any(node.status == "maintenance" for node in world.origin.nodes.values())
        if world.origin.resources or in_maintenance or (recorded and recorded.master):
            self._settle()
            self._assign()

    def queue(self, *command: str) -> None:
        self.status.commands.append(command)
        self.world.stir()

    def manages(self, sid: str) -> bool:
        resource, disarm = self.world.files.resources.parsed.get(sid), self.status.disarm
        return bool(resource and resource.managed) and not (disarm and disarm.mode == "ignore")

    def run_round(self) -> None:
        """The manager decides in the first second; what the nodes begin may end by the tenth."""
        world = self.world
        broadcast.send(world)
        world.now += 1
        self._manager.run_round()
        stirred, self._revision = self._revision != world.revision, world.revision
        if stirred:
            self._assign()
        for agent in self._agents:
            if agent.host.up:
                agent.run_round(stirred)
        world.now += ROUND_SECONDS - 1
        if world.jobs:
            guests.end_due_jobs(world)
        for agent in self._agents:
            if agent.host.back_at is not None:
                power.boot_if_due(world, agent.host)
            elif agent.host.name in world.quorate and self.status.master:
                agent.status.timestamp = world.now

    def jump(self, seconds: int) -> None:
        """Move the clock on with only the last round run."""
        world, status = self.world, self.status
        seconds -= ROUND_SECONDS
        world.now += seconds
        world.stir()
        if status.holds_lock and status.master in world.quorate and status.timestamp:
            status.timestamp += seconds
        for name, agent in status.agents.items():
            if name in world.quorate and agent.timestamp:
                agent.timestamp += seconds
        self.run_round()

    def _assign(self) -> None:
        by_node = defaultdict(list)
        for _sid, service in sorted(self.status.services.items()):
            by_node[service.node].append(service)
        busy = self.status.busy_nodes()
        for agent in self._agents:
            agent.services, agent.busy = by_node[agent.host.name], agent.host.name in busy

    def _settle(self) -> None:
        """Start as a manager that has long had the snapshot's resources where they are."""
        world, status, recorded = self.world, self.status, self.world.origin.manager
        first = next((name for name in world.hosts if name in world.members), None)
        status.master = recorded.master if recorded and recorded.master in world.hosts else first
        status.holds_lock, status.timestamp = True, world.now
        if recorded and recorded.disarmed:
            status.disarm = Disarm(recorded.resource_mode or "freeze", str(recorded.armed_state))
        for sid, resource in world.origin.resources.items():
            if resource.managed and sid in world.guests:
                self._settle_service(
                    sid, "started" if resource.requested == "started" else "stopped"
                )
        for name, host in world.hosts.items():
            agent = status.agents[name]
            agent.timestamp = world.now if host.up else world.now - LOCK_SECONDS
            agent.state = "active" if agent.results and not status.disarm else IDLE
            agent.lock_expires = agent.timestamp + LOCK_SECONDS - 9 if agent.results else 0
            status.node_status[name] = host.spec.status if host.up else "unknown"
            if host.spec.status == "maintenance":
                agent.mode, status.node_request[name] = "maintenance", True
            elif status.disarm:
                agent.mode = "disarm"
        status.imbalance = self.view.scheduler().imbalance()

    def _settle_service(self, sid: str, state: str) -> None:
        status, guest, recorded = self.status, self.world.guests[sid], self.world.origin.manager
        running = state == "started" and guest.in_service and not status.disarm
        service = Managed(sid, state, guest.node, status.new_uid(), running=running)
        if recorded and (known := recorded.services.get(sid)):
            service.maintenance_node = known.maintenance_node
            if known.state in ("error", "freeze", "recovery"):
                service.state, service.running = known.state, False
        if status.disarm and status.disarm.mode == "freeze":
            service.state = "freeze"
        status.services[sid] = service
        uid = service.uid if guest.in_service == (state == "started") else status.new_uid()
        status.agents[guest.node].results[sid] = Result(uid, state, SUCCESS)
