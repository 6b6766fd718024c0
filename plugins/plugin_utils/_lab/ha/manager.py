"""The cluster resource manager: its election and its round."""

from __future__ import annotations

from ....module_utils._model.scheduler.balancer import Balancer
from ....module_utils._model.scheduler.scheduler import Scheduler
from ..cluster import releases
from ..cluster.world import World
from .commands import queue_move, take_commands
from .services import StateMachine
from .status import FENCE_SECONDS, LOCK_SECONDS, Disarm, HaStatus, Managed
from .view import View

_IDLE_ROUNDS = 90
_GROUP_MIGRATION_ROUNDS = 3
_DEFERS_DISARM = ("fence", "recovery", "migrate", "relocate")


class Manager:
    def __init__(self, world: World, status: HaStatus, view: View) -> None:
        self.world, self.status, self.view = world, status, view
        self._balancer = Balancer()
        self._last_online = dict.fromkeys(world.hosts, world.now - 9)
        self._lost: set[str] = set()
        self._scheduler: Scheduler | None = None
        self._revision = self._minute = -1
        self._stalled = False  # the balancer found nothing to do, and nothing has changed since
        self._idle_rounds = self._group_rounds = 0

    def log(self, text: str) -> None:
        self.world.log(self.status.master or "", "pve-ha-crm", text)

    def run_round(self) -> None:
        if not self._elect():
            return
        world, status = self.world, self.status
        status.timestamp = world.now
        self._read_nodes()
        self._migrate_groups()
        if self._scheduler is None or self._revision != world.revision:
            self._full_round()
        else:
            self._quiet_round(self._scheduler)
        self._idle_rounds = 0 if self._needed() else self._idle_rounds + 1
        if self._idle_rounds > _IDLE_ROUNDS:
            self.log("status change master => wait_for_quorum")
            status.holds_lock = False

    def _needed(self) -> bool:
        return bool(self.world.files.resources.rows or self.status.commands or self.status.disarm)

    def _elect(self) -> bool:
        world, status = self.world, self.status
        if not world.quorate or (world.troubles and world.suffers("manager-stops")):
            return False
        if status.holds_lock and status.master in world.quorate:
            return True
        taken = status.holds_lock and world.now - (status.timestamp or 0) <= LOCK_SECONDS
        if taken or not self._needed():
            return False
        status.master = next(name for name in world.hosts if name in world.quorate)
        status.holds_lock, self._balancer, self._idle_rounds = True, Balancer(), 0
        self._last_online = dict.fromkeys(world.hosts, world.now)
        self.log("status change slave => master")
        world.stir()
        return True

    def _read_nodes(self) -> None:
        world, status, lost = self.world, self.status, set()
        for name, agent in status.agents.items():
            old, present = status.node_status.get(name), name in world.members
            if present:
                self._last_online[name] = world.now
            elif world.now - self._last_online[name] >= FENCE_SECONDS:
                lost.add(name)
            if old == "fence":
                self._fence(name)
            elif agent.mode == "maintenance" and old in ("online", "maintenance"):
                self._set_node(name, "maintenance")
            else:
                self._set_node(name, "online" if present else "unknown")
        if lost != self._lost:
            self._lost = lost
            world.stir()

    def _set_node(self, name: str, state: str) -> None:
        old = self.status.node_status.get(name)
        if old != state:
            self.status.node_status[name] = state
            self.log(f"node '{name}': state changed from '{old or 'unknown'}' => '{state}'")
            self.world.stir()

    def _fence(self, name: str) -> None:
        """The node counts as fenced once its agent's lock has run out and we hold it."""
        agent = self.status.agents[name]
        if agent.fenced or self.world.now > agent.lock_expires:
            agent.fenced, agent.lock_expires = True, self.world.now + LOCK_SECONDS
            self.log(f"successfully acquired lock 'ha_agent_{name}_lock'")
            self.log(f"fencing: acknowledged - got agent lock for node '{name}'")
            self._set_node(name, "unknown")
        else:
            self._set_node(name, "fence")

    def _migrate_groups(self) -> None:
        world = self.world
        if not world.files.groups.rows:
            return
        ready = all(
            host.version >= releases.RULES
            and self.status.node_status.get(name) == "online"
            and self.status.agents[name].mode == "active"
            for name, host in world.hosts.items()
        )
        self._group_rounds = self._group_rounds + 1 if ready else 0
        if self._group_rounds >= _GROUP_MIGRATION_ROUNDS:
            world.files.migrate_groups()
            self.log("ha groups migration: migration to ha rules successful")
            self._group_rounds = 0
            world.stir()

    def _full_round(self) -> None:
        status = self.status
        self._revision, self._stalled = self.world.revision, False
        if status.disarm is None:
            self._follow_config()
        take_commands(self.world, status, self.view, self.log)
        pending = self._disarm(status.disarm) if status.disarm else sorted(status.services)
        self._scheduler, self._minute = self.view.scheduler(), self.world.now // 60
        status.imbalance = self._scheduler.imbalance()
        self._balance(self._scheduler, any(one.cmd for one in status.services.values()))
        self._handle(self._scheduler, pending)

    def _quiet_round(self, scheduler: Scheduler) -> None:
        world = self.world
        if world.settings.load and self._minute != world.now // 60 and scheduler.mode == "dynamic":
            self._minute, self._stalled = world.now // 60, False
            self.view.measure_again(scheduler)
            self.status.imbalance = scheduler.imbalance()
        if self._balance(scheduler, busy=False):
            self._handle(self.view.scheduler(), sorted(self.status.services))

    def _follow_config(self) -> None:
        world, services = self.world, self.status.services
        resources = world.files.resources.parsed
        for sid in sorted(resources.keys() - services.keys()):
            if resources[sid].managed and sid in world.guests:
                node = world.guests[sid].node
                state = "request_start" if resources[sid].requested == "started" else "request_stop"
                self.log(f"adding new service '{sid}' on node '{node}'")
                services[sid] = Managed(sid, state, node, self.status.new_uid())
                world.stir()
        for sid in [sid for sid in services if not (sid in resources and resources[sid].managed)]:
            reason = "ignored state requested" if sid in resources else "no config"
            self.log(f"removing stale service '{sid}' ({reason})")
            del services[sid]
            world.stir()

    def _disarm(self, disarm: Disarm) -> list[str]:
        """Take the disarm one step on. Returns the resources that must settle first."""
        status, deferred = self.status, []
        for sid, service in sorted(status.services.items()):
            if service.state in _DEFERS_DISARM:
                self.log(f"deferring disarm - service '{sid}' is in '{service.state}' state")
                deferred.append(sid)
            elif service.state != "freeze":
                service.running, service.cmd, service.failed_nodes = False, (), ()
                if disarm.mode == "freeze":
                    self.log(f"disarm: freezing service '{sid}' (was '{service.state}')")
                    service.state, service.target, service.uid = "freeze", None, status.new_uid()
                    self.world.stir()
        released = all(status.agents[node].mode == "disarm" for node in status.online_nodes())
        stuck = deferred or self.world.suffers("disarm-hangs")
        if released and not stuck and disarm.state != "disarmed":
            self.log("all LRMs disarmed, HA stack is now fully disarmed")
            disarm.state = "disarmed"
        return deferred

    def _balance(self, scheduler: Scheduler, busy: bool) -> bool:
        """Whether it queued a move."""
        status, crs, balancer = self.status, scheduler.crs, self._balancer
        if status.disarm or not crs.auto_rebalance:
            return False
        if self._stalled and balancer.held + 1 >= crs.hold_duration:
            balancer.held = 0
            return False
        decision = balancer.run(scheduler, busy=busy)
        self._stalled |= decision.reason in ("no_candidate", "below_margin", "failed")
        pick = decision.pick
        if pick is None or decision.reason not in (None, "blocked"):
            return False
        self.log(
            f"auto rebalance - {pick.how} {pick.sid} to {pick.target} (expected change for"
            f" imbalance from {decision.imbalance:.1f}% to {pick.imbalance:.1f}%)"
        )
        queue_move(status, self.view, self.log, pick.how, pick.sid, pick.target)
        return decision.reason is None

    def _handle(self, scheduler: Scheduler, sids: list[str]) -> None:
        machine = StateMachine(self.world, self.status, scheduler, self._lost, self.log)
        services = [self.status.services[sid] for sid in sids]
        changed = True
        while changed:
            changed = False
            for service in services:
                changed |= machine.step(service)
                if self.status.disarm and service.state not in _DEFERS_DISARM:
                    services = [other for other in services if other is not service]
            waiting = [service for service in services if service.state == "fence"]
            for node in sorted({service.node for service in waiting}):
                if not self.status.agents[node].fenced:
                    self._fence(node)
            for service in waiting:
                if self.status.agents[service.node].fenced:
                    machine.enter(service, "recovery")
                    changed = True
