"""What the HA manager and the nodes' agents publish to each other."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

from ....module_utils._model.cluster import Agent, Manager, Service

SUCCESS, FAILURE, WRONG_NODE, IGNORED, DIED = 0, 1, 3, 7, 255
LOCK_SECONDS = 120
FENCE_SECONDS = 60
IN_TRANSIT = ("migrate", "relocate", "request_start_balance")
_INACTIVE = ("stopped", "freeze", "error", "request_start")


@dataclass(slots=True)
class Managed:
    """A resource in the manager's status. A new `uid` asks its node's agent for a new result."""

    sid: str
    state: str
    node: str
    uid: str
    target: str | None = None
    running: bool = False
    maintenance_node: str | None = None
    failed_nodes: tuple[str, ...] = ()
    cmd: tuple[str, ...] = ()

    @property
    def active(self) -> bool:
        return self.state not in _INACTIVE

    def as_service(self) -> Service:
        return Service(self.state, self.node, self.target, self.running, self.maintenance_node)


class Result(NamedTuple):
    uid: str
    state: str
    exit_code: int


@dataclass
class AgentStatus:
    mode: str = "active"
    state: str = "wait_for_agent_lock"
    timestamp: int | None = None
    results: dict[str, Result] = field(default_factory=dict)  # by sid
    lock_expires: int = 0
    fenced: bool = False  # the manager has taken its lock


@dataclass
class Disarm:
    mode: str
    state: str = "disarming"


@dataclass
class HaStatus:
    agents: dict[str, AgentStatus]
    master: str | None = None
    holds_lock: bool = False
    timestamp: int | None = None
    imbalance: float = 0
    node_status: dict[str, str] = field(default_factory=dict)
    node_request: dict[str, bool] = field(default_factory=dict)  # whether to be in maintenance
    services: dict[str, Managed] = field(default_factory=dict)
    disarm: Disarm | None = None
    commands: list[tuple[str, ...]] = field(default_factory=list)
    _serial: int = -1

    def new_uid(self) -> str:
        self._serial += 1
        return hashlib.blake2b(b"%d" % self._serial, digest_size=11).hexdigest()

    def exit_code(self, service: Managed) -> int | None:
        result = self.agents[service.node].results.get(service.sid)
        return result.exit_code if result and result.uid == service.uid else None

    def busy_nodes(self) -> set[str | None]:
        active = [service for service in self.services.values() if service.active]
        return {node for service in active for node in (service.node, service.target)}

    def online_nodes(self) -> list[str]:
        return [node for node, status in self.node_status.items() if status == "online"]

    def as_manager(self) -> Manager:
        armed = "armed" if self.holds_lock else "standby"
        agents = {name: self.agents[name] for name in self.node_status}
        return Manager(
            master=self.master,
            timestamp=self.timestamp,
            armed_state=self.disarm.state if self.disarm else armed,
            resource_mode=self.disarm.mode if self.disarm else None,
            node_status=dict(self.node_status),
            services={sid: service.as_service() for sid, service in self.services.items()},
            agents={name: Agent(a.mode, a.state, a.timestamp) for name, a in agents.items()},
        )
