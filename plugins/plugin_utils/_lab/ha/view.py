"""The simulated cluster in the model's terms, which is how the manager's scheduler sees it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ....module_utils._model.cluster import Cluster, Guest, Node, NodeStatus
from ....module_utils._model.rules import EffectiveRules, combine_rules
from ....module_utils._model.scheduler.scheduler import Scheduler
from ....module_utils._model.snapshot import parse_rule
from ..cluster.guest_config import container_size
from ..cluster.processors import cpuinfo
from ..cluster.world import Host, Machine, World, cpu_fraction
from .status import HaStatus

_STATUS: Mapping[str | None, NodeStatus] = {"online": "online", "maintenance": "maintenance"}


class View:
    """Keeps what is costly to work out until its input changes."""

    def __init__(self, world: World, status: HaStatus) -> None:
        self._world, self._status = world, status
        self._rules: tuple[object, EffectiveRules] | None = None

    def rules(self) -> EffectiveRules:
        files, nodes = self._world.files, self._world.hosts
        grouped = (files.groups.digest, files.resources.digest) if files.groups.rows else None
        key = files.rules.digest, grouped
        if self._rules is None or self._rules[0] != key:
            stored = [*files.rules.parsed.values(), *map(parse_rule, files.rules_from_groups())]
            self._rules = key, combine_rules(stored, nodes)
        return self._rules[1]

    def scheduler(self) -> Scheduler:
        world, status = self._world, self._status
        cluster = Cluster(
            nodes={
                name: node_now(world, host, _STATUS.get(status.node_status.get(name), "offline"))
                for name, host in world.hosts.items()
            },
            guests={sid: _as_scheduled(world, guest) for sid, guest in world.guests.items()},
            crs=world.crs,
            resources=world.files.resources.parsed,
        )
        services = {sid: service.as_service() for sid, service in status.services.items()}
        return Scheduler(cluster, services, self.rules())

    def measure_again(self, scheduler: Scheduler) -> None:
        """Only the time has changed since the scheduler was made."""
        world, usage = self._world, scheduler.usage
        usage.measured = {name: world.usage(host) for name, host in world.hosts.items()}
        if world.crs.balancing:
            usage.demands = {sid: world.usage(guest) for sid, guest in world.guests.items()}

    def partners(self, sid: str) -> list[str]:
        return sorted(self.rules().partners(sid) & self._status.services.keys())

    def blockers(self, sid: str, target: str) -> list[dict[str, str]]:
        """What forbids a requested move."""
        rules, services = self.rules(), self._status.services
        online = self._status.online_nodes()
        if target not in online:
            return []
        resource = self._world.files.resources.parsed.get(sid)
        choose = rules.allowed if resource and not resource.fails_back else rules.preferred
        found = [] if target in choose(sid, online) else [{"sid": sid, "cause": "node-affinity"}]
        for rival in sorted(rules.rivals(sid) & services.keys()):
            if services[rival].node == target and services[rival].target in (None, target):
                found.append({"sid": rival, "cause": "resource-affinity"})
        return found


def node_now(world: World, host: Host, status: NodeStatus) -> Node:
    cores, memory = world.usage(host)
    cpu = cpu_fraction(host, cores)
    return replace(
        host.spec,
        status=status,
        cpu=cpu,
        mem=round(memory),
        version=host.version,
        cpuinfo=cpuinfo(host),
    )


def _as_scheduled(world: World, guest: Machine) -> Guest:
    seen = guest_now(world, guest)
    if guest.spec.is_container and world.crs.mode == "static":
        return replace(seen, maxcpu=container_size(guest.config))
    return seen


def guest_now(world: World, guest: Machine) -> Guest:
    cores, memory = world.usage(guest)
    return replace(
        guest.spec,
        node=guest.node,
        status=guest.status,
        maxcpu=guest.maxcpu,
        cpu=cpu_fraction(guest, cores),
        mem=round(memory),
        memhost=guest.spec.memhost and round(memory + guest.overhead * guest.running),
        lock=guest.lock,
        history=None,
    )
