"""A node's local resource manager, and the watchdog that it feeds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..cluster import guests, power
from ..cluster.obstacles import move_refusal
from ..cluster.records import HA_AGENT
from ..cluster.world import Host, Machine, World
from .status import (
    DIED,
    FAILURE,
    FENCE_SECONDS,
    IGNORED,
    IN_TRANSIT,
    LOCK_SECONDS,
    SUCCESS,
    WRONG_NODE,
    HaStatus,
    Managed,
    Result,
)

IDLE = "wait_for_agent_lock"
_IDLE_ROUNDS = 60
_MAX_WORKERS = 4


class Agent:
    def __init__(self, world: World, status: HaStatus, host: Host) -> None:
        self.world, self.ha, self.host = world, status, host
        self.status = status.agents[host.name]
        self.services: Sequence[Managed] = ()
        self.busy = False  # an active resource is here, or on its way here
        self._moving: set[str] = set()
        self._failed_starts: Counter[str] = Counter()
        self._idle_rounds = 0
        self._fed = world.now
        self._boot = host.booted

    def run_round(self, stirred: bool) -> None:
        world, status = self.world, self.status
        if self._boot != self.host.booted:
            self._boot, status.state, self._fed = self.host.booted, IDLE, world.now
            status.results.clear()
            self._moving.clear()
        if not self._feed_watchdog():
            return
        before = status.mode, status.state
        status.mode = self._mode()
        status.state = self._state()
        if status.state != IDLE:
            status.lock_expires, status.fenced = world.now + LOCK_SECONDS, False
            if stirred or status.state != before[1]:
                self._work()
        if before != (status.mode, status.state):
            world.stir()
        if self.host.leaving and not (status.mode == "maintenance" and self._draining()):
            self._leave(self.host.leaving)

    def _feed_watchdog(self) -> bool:
        """False while the node is cut off from the cluster."""
        world, name, status = self.world, self.host.name, self.status
        condemned = self.ha.node_status.get(name) == "fence" and status.state != IDLE
        if name in world.quorate and not condemned:
            self._fed = world.now
            return True
        if self.host.leaving:
            self._leave(self.host.leaving)
        elif self._watchdog_armed() and world.now - self._fed > FENCE_SECONDS:
            power.go_down(world, self.host, "fence")
        return False

    def _watchdog_armed(self) -> bool:
        ha, state = self.ha, self.status.state
        released = ha.disarm is not None and ha.disarm.state == "disarmed"
        as_master = ha.holds_lock and ha.master == self.host.name and not released
        return as_master or state == "active" or (state == "maintenance" and self.busy)

    def _mode(self) -> str:
        policy = self._shutdown_policy() if self.host.leaving else None
        if self.ha.node_request.get(self.host.name) or policy == "migrate":
            return "maintenance"
        if policy == "freeze" or (policy == "conditional" and self.host.leaving == "reboot"):
            return "restart"
        if policy:
            return "shutdown"
        return "disarm" if self.ha.disarm else "active"

    def _shutdown_policy(self) -> str:
        return str(self.world.options.get("ha", {}).get("shutdown_policy", "conditional"))

    def _state(self) -> str:
        status = self.status
        locked_out = self.ha.node_status.get(self.host.name) == "fence" or (
            status.fenced and self.world.now <= status.lock_expires
        )
        if status.mode == "disarm":
            moving = any(service.state in IN_TRANSIT for service in self.services)
            return "active" if moving and not locked_out else IDLE
        if status.state == IDLE:
            return "active" if self.busy and not locked_out else IDLE
        if status.mode == "maintenance" or (status.state == "maintenance" and self.busy):
            return "maintenance"
        self._idle_rounds = 0 if self.services or self.busy else self._idle_rounds + 1
        return IDLE if self._idle_rounds > _IDLE_ROUNDS else "active"

    def _draining(self) -> bool:
        here = any(service.active for service in self.services)
        return here and self._shutdown_policy() == "migrate"

    def _leave(self, how: str) -> None:
        self.status.lock_expires = 0
        if self.ha.master == self.host.name:
            self.ha.holds_lock = False
        power.go_down(self.world, self.host, how)

    def _work(self) -> None:
        results = self.status.results
        if self.services:  # an agent with nothing to do leaves its last results standing
            for sid in results.keys() - {service.sid for service in self.services}:
                del results[sid]
        for service in self.services:
            ignored = self.ha.disarm is not None and service.state not in IN_TRANSIT
            answered = self.ha.exit_code(service) is not None
            if service.sid in self._moving or ignored:
                continue
            guest = self.host.guests.get(service.sid)
            if service.state == "started":
                self._start(service, guest)
            elif service.state in ("stopped", "request_stop"):
                self._stop(service, guest)
            elif service.state in IN_TRANSIT and not answered:
                self._move(service, guest)
            elif service.state == "error":
                self._report(service, "error", SUCCESS)

    def _start(self, service: Managed, guest: Machine | None) -> None:
        if guest is None:
            self._report(service, "started", WRONG_NODE)
            return
        if not guest.in_service:
            self._log(f"starting service {service.sid}")
            guests.switch(self.world, guest, "start", HA_AGENT)
            if guest.in_service:
                self._log(f"service status {service.sid} started")
        if not guest.in_service:
            self._log(f"unable to start service {service.sid}")
            resource = self.world.files.resources.parsed.get(service.sid)
            retries = 1 if not resource or resource.max_restart is None else resource.max_restart
            self._failed_starts[service.sid] += 1
            if self._failed_starts[service.sid] <= retries:
                return
        self._failed_starts.pop(service.sid, None)
        self._report(service, "started", SUCCESS if guest.in_service else FAILURE)

    def _stop(self, service: Managed, guest: Machine | None) -> None:
        if guest and guest.in_service:
            self._log(f"stopping service {service.sid}")
            self._shut_down(guest)
            if guest.in_service:
                self._log(f"unable to stop service {service.sid} (still running)")
                self._report(service, "stopped", FAILURE)
                return
            self._log(f"service status {service.sid} stopped")
        self._report(service, "stopped", SUCCESS)

    def _shut_down(self, guest: Machine) -> None:
        guests.switch(self.world, guest, "shutdown", HA_AGENT)
        if guest.running and not guest.lock:
            guests.switch(self.world, guest, "stop", HA_AGENT)

    def _move(self, service: Managed, guest: Machine | None) -> None:
        sid, uid, state, settings = service.sid, service.uid, service.state, self.world.settings
        if guest is None or (guest.in_service and state == "request_start_balance"):
            self._report(service, state, WRONG_NODE if guest is None else IGNORED)
            return
        takes_time = settings.migration_seconds or settings.migration_mib_per_second
        workers = int(self.world.options.get("max_workers", _MAX_WORKERS))
        if takes_time and len(self._moving) >= workers:
            return
        if guest.in_service and (state == "relocate" or guest.spec.is_container):
            self._shut_down(guest)
        target = service.target or service.node
        if refusal := move_refusal(self.world, guest, target):
            self._log(refusal)  # no task tells of it, and this line names no guest
            self._report(service, state, DIED)
            return

        def done(moved: bool) -> None:
            self._moving.discard(sid)
            if not moved:
                self._log(f"service {sid} not moved (migration error)")
            if self.host.name in self.world.quorate:
                self.status.results[sid] = Result(uid, state, SUCCESS if moved else FAILURE)

        self._moving.add(sid)
        guests.migrate(self.world, guest, target, done)

    def _log(self, text: str) -> None:
        self.world.log(self.host.name, HA_AGENT, text)

    def _report(self, service: Managed, state: str, exit_code: int) -> None:
        result = Result(service.uid, state, exit_code)
        if self.status.results.get(service.sid) != result:
            self.status.results[service.sid] = result
            self.world.stir()
