"""The simulated cluster as something that answers requests. It knows no sockets and no threads."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils._model.errors import InputError
from .api import (
    ceph,
    certificates,
    control,
    facilities,
    groups,
    guest_status,
    guests,
    ha_status,
    hardware,
    inventory,
    login,
    logs,
    metrics,
    migration,
    networks,
    nodes,
    options,
    options_file,
    pve_files,
    resources,
    rules,
    storage,
)
from .api.access import NOBODY, Access
from .api.routing import Call, Router, admit
from .certificates import Certificates
from .cluster.build import build_world
from .cluster.world import Host, Refusal
from .events import Events
from .faults import NO_ANSWER, striking
from .ha.stack import Stack

_PARTS = (
    *(resources, rules, options, ha_status, inventory, nodes, guests, migration),
    *(logs, metrics, facilities, networks, groups, ceph, login, certificates, control),
    *(guest_status, storage, hardware, pve_files),
)
_ROUTER = Router(route for part in _PARTS for route in part.ROUTES)


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # below /api2/json
    params: dict[str, Any]
    headers: Mapping[str, str]  # names in lower case

    @property
    def drives_lab(self) -> bool:
        return self.path.startswith("/lab/")


class Simulation:
    def __init__(self, snapshot: object) -> None:
        self.world = build_world(snapshot)
        options_file.store(self.world, options_file.as_text(self.world.options))
        self.stack = Stack(self.world)
        self.access = Access(self.world)
        self.certificates = Certificates(old_ca=self.world.settings.old_ca)
        self.events = Events(self.stack, self.access, self.certificates)
        self.stop_asked: threading.Event = threading.Event()
        for event in self.world.settings.events:
            try:
                self.happen(event)
            except ValueError as error:
                raise InputError(
                    f"Cannot use {event!r} in the snapshot's lab.events: {error}."
                ) from None

    def run_rounds(self, count: int) -> None:
        for _round in range(count):
            self.stack.run_round()
            self.events.run_due()

    def happen(self, event: str) -> None:
        self.events.happen(event)

    def notice(self, text: str) -> None:
        self.events.notice(text)

    def serves(self, host: Host) -> bool:
        return host.up and not self.world.suffers("api-down", host.name)

    def answer(self, request: Request, node: str | None) -> dict[str, Any]:
        """The reply's body, from that node or else the first that is up. Raises Refusal."""
        hosts = [host for name, host in self.world.hosts.items() if node in (None, name)]
        host = next(filter(self.serves, hosts), hosts[0] if request.drives_lab else None)
        if host is None:
            raise Refusal("", NO_ANSWER)
        try:
            return self._answer(request, host)
        finally:
            if not request.drives_lab:
                self.events.notice(f"{request.method} {request.path}")
            self.events.run_due()

    def is_healthy(self, name: str) -> bool | None:
        """What a guest's application would answer; None when there is no such guest."""
        guest = self.world.find_guest(name)
        if guest is None:
            return None
        return guest.running and not self.world.suffers(f"unhealthy {guest.spec.sid}", guest.node)

    def _answer(self, request: Request, host: Host) -> dict[str, Any]:
        method, path = request.method, request.path
        route, in_path = _ROUTER.find(method, path, host.version)
        who = NOBODY if route.public else self.access.identify(method, request.headers)
        fault = None if request.drives_lab else striking(self.events.faults, method, path)
        if fault and not fault.after:
            raise fault.refusal(path)
        call = Call(self, host, who, request.params)
        admit(route, call, in_path)
        data = route.handler(call)
        if method != "GET" and path != "/lab/rounds":
            self.world.stir()
        if fault:
            raise fault.refusal(path)
        return {"data": data, **call.extras}
