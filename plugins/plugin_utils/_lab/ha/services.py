"""The manager's state machine for one resource."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ....module_utils._model.config import Resource
from ....module_utils._model.scheduler.balancer import how_moved
from ....module_utils._model.scheduler.scheduler import Scheduler
from ..cluster.guests import put_on
from ..cluster.world import World
from .status import IGNORED, SUCCESS, WRONG_NODE, HaStatus, Managed

_LIFTED_BY_RECOVERY = (
    *("backup", "mounted", "migrate", "clone", "rollback"),
    *("snapshot", "snapshot-delete", "suspending", "suspended"),
)


class StateMachine:
    """Lives for one round. `lost` names the nodes that have been away long enough to fence."""

    def __init__(
        self,
        world: World,
        status: HaStatus,
        scheduler: Scheduler,
        lost: Collection[str],
        log: Callable[[str], None],
    ) -> None:
        self.world, self.status, self.scheduler = world, status, scheduler
        self.lost, self.log = lost, log
        self._steps: dict[str, Callable[[Managed, Resource], None]] = {
            "started": self._started,
            "stopped": self._stopped,
            "request_start": self._request_start,
            "request_stop": self._request_stop,
            "request_start_balance": self._in_transit,
            "migrate": self._in_transit,
            "relocate": self._in_transit,
            "recovery": self._recovery,
            "freeze": self._frozen,
            "error": self._error,
        }

    def step(self, service: Managed) -> bool:
        """Whether its state changed."""
        before = service.state
        resource = self.world.files.resources.parsed.get(service.sid)
        if before in self._steps:
            self._steps[before](service, resource or Resource(service.sid, "disabled"))
        rebooting = self.status.agents[service.node].mode == "restart"
        if rebooting and service.state in ("started", "stopped", "request_stop"):
            self.enter(service, "freeze")
        return service.state != before

    def enter(
        self, service: Managed, state: str, node: str | None = None, target: str | None = None
    ) -> None:
        details = ", ".join(f"{k} = {v}" for k, v in (("node", node), ("target", target)) if v)
        change = f"service '{service.sid}': state changed from '{service.state}' to '{state}'"
        self.log(f"{change}  ({details})" if details else change)
        service.state, service.node, service.target = state, node or service.node, target
        service.uid, service.running, service.cmd = self.status.new_uid(), False, ()
        self.scheduler.update(service.sid, service.as_service())
        self.world.stir()

    def _started(self, service: Managed, resource: Resource) -> None:
        node_status = self.status.node_status[service.node]
        if service.node in self.lost:
            self.enter(service, "fence")
        elif node_status in ("online", "maintenance"):
            if node_status == "maintenance":
                self._remember(service, service.node)
            if resource.requested != "started":
                self.enter(service, "request_stop")
            elif service.cmd:
                self._obey(service)
            else:
                self._keep_running(service, resource)

    def _keep_running(self, service: Managed, resource: Resource) -> None:
        exit_code = self.status.exit_code(service)
        if exit_code == SUCCESS and not service.running:
            service.running, service.failed_nodes = True, ()
            self.scheduler.update(service.sid, service.as_service())
            self.world.stir()
        if exit_code in (None, SUCCESS):
            self._follow_rules(service, self.scheduler.select(service.sid, stay=True))
            return
        service.running, service.uid = False, self.status.new_uid()
        service.failed_nodes += (service.node,)
        self.world.stir()
        tries = 1 if resource.max_relocate is None else resource.max_relocate
        if exit_code == WRONG_NODE or len(service.failed_nodes) > tries:
            self.log(
                f"recovery policy for service {service.sid} failed, entering error state."
                f" Failed nodes: {', '.join(service.failed_nodes)}"
            )
            self.enter(service, "error")
            return
        self.log(
            f"starting service {service.sid} on node '{service.node}' failed, relocating service."
        )
        elsewhere = self.scheduler.copy()
        for node in service.failed_nodes:
            elsewhere.set_status(node, "offline")
        self._follow_rules(service, elsewhere.select(service.sid, stay=False))

    def _follow_rules(self, service: Managed, node: str | None) -> None:
        sid, home = service.sid, service.maintenance_node
        if node is None or node == service.node:
            if home == service.node and self.status.node_status[home] == "online":
                self._remember(service, None)
            return
        if home == node:
            self.log(f"moving service '{sid}' back to '{home}', node came back from maintenance.")
        if home != service.node:
            self._remember(service, None)
        how = how_moved(sid)
        self.log(f"{how} service '{sid}' to node '{node}'{' (running)' * (how == 'migrate')}")
        self.enter(service, how, service.node, node)

    def _remember(self, service: Managed, node: str | None) -> None:
        service.maintenance_node = node
        self.scheduler.update(service.sid, service.as_service())

    def _obey(self, service: Managed) -> None:
        (how, target), service.cmd = service.cmd, ()
        ignored = f"ignore service '{service.sid}' {how} request"
        self.world.stir()
        if self.status.node_status.get(target) != "online":
            self.log(f"{ignored} - node '{target}' not online")
        elif target == service.node:
            self.log(f"{ignored} - service already on node '{target}'")
        else:
            self.log(f"{how} service '{service.sid}' to node '{target}'")
            self.enter(service, how, service.node, target)

    def _stopped(self, service: Managed, resource: Resource) -> None:
        guest = self.world.guests.get(service.sid)
        if guest and guest.node != service.node:
            self.log(f"fixup service '{service.sid}' location ({service.node} => {guest.node})")
            service.node = guest.node
            self.scheduler.update(service.sid, service.as_service())
        if service.cmd:
            self._obey(service)
        elif service.node in self.lost and resource.requested != "disabled":
            self.enter(service, "fence")
        elif resource.requested == "started":
            self.enter(service, "request_start", service.node)

    def _request_start(self, service: Managed, _resource: Resource) -> None:
        if self.world.crs.rebalance_on_start:
            node = self.scheduler.select(service.sid, stay=False) or service.node
            kind = "current" if node == service.node else "new"
            self.log(f"service {service.sid}: re-balance selected {kind} node {node} for startup")
            if node != service.node:
                self.enter(service, "request_start_balance", service.node, node)
                return
        self.enter(service, "started", service.node)

    def _request_stop(self, service: Managed, _resource: Resource) -> None:
        exit_code = self.status.exit_code(service)
        if exit_code == SUCCESS:
            self.enter(service, "stopped")
        elif exit_code is not None:
            self.log(f"service '{service.sid}' stop failed (exit code {exit_code})")
            self.enter(service, "error")
        elif service.node in self.lost:
            self.enter(service, "fence")

    def _in_transit(self, service: Managed, resource: Resource) -> None:
        exit_code, sid = self.status.exit_code(service), service.sid
        if exit_code is None:
            if service.node in self.lost:
                self.enter(service, "fence")
        elif exit_code == WRONG_NODE:
            self.log(f"service '{sid}' - migration failed: service registered on wrong node!")
            self.enter(service, "error")
        else:
            if exit_code == IGNORED:
                self.log(
                    f"service '{sid}' - rebalance-on-start request ignored"
                    " - service already running"
                )
            elif exit_code != SUCCESS:
                self.log(f"service '{sid}' - migration failed (exit code {exit_code})")
            self._resume(service, resource, service.node if exit_code else service.target)

    def _recovery(self, service: Managed, resource: Resource) -> None:
        node = self.scheduler.select(service.sid, stay=False)
        if node is not None:
            self.log(
                f"recover service '{service.sid}' from fenced node '{service.node}'"
                f" to node '{node}'"
            )
            if guest := self.world.guests.get(service.sid):
                if guest.lock in _LIFTED_BY_RECOVERY:
                    self.log(
                        f"removed leftover lock '{guest.lock}' from recovered service"
                        f" '{service.sid}' to allow its start."
                    )
                    guest.lock = None
                put_on(self.world, guest, node)
            self._resume(service, resource, node)
        elif resource.requested == "disabled":
            self.enter(service, "stopped")
        else:
            self.log(
                f"recovering service '{service.sid}' from fenced node '{service.node}' failed,"
                " no recovery node found"
            )

    def _frozen(self, service: Managed, resource: Resource) -> None:
        if self.status.agents[service.node].mode == "active":
            self._resume(service, resource, None)

    def _error(self, service: Managed, resource: Resource) -> None:
        if resource.requested == "disabled":
            service.failed_nodes = ()
            self.enter(service, "stopped")

    def _resume(self, service: Managed, resource: Resource, node: str | None) -> None:
        self.enter(service, "started" if resource.requested == "started" else "request_stop", node)
