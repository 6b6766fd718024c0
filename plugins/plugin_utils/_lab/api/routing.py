"""From a request to its handler: the path, the privilege, the forwarding and the parameters."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from ....module_utils._model.cluster import Version
from ..certificates import Certificates
from ..cluster.world import Host, Machine, Refusal, World
from ..ha.stack import Stack
from .access import Access, Identity
from .parameters import CONFIG_ID, NODE, SID_OR_VMID, TEXT, VMID, Schema, invalid, verify

NO_QUORUM = "cluster not ready - no quorum?"
_IN_PATH = {"node": NODE, "vmid": VMID, "sid": SID_OR_VMID, "rule": CONFIG_ID, "group": CONFIG_ID}


class Lab(Protocol):
    """What handlers need of the simulation."""

    world: World
    stack: Stack
    access: Access
    certificates: Certificates
    stop_asked: threading.Event

    def run_rounds(self, count: int) -> None: ...

    def happen(self, event: str) -> None: ...

    def notice(self, text: str) -> None: ...


@dataclass
class Call:
    lab: Lab
    host: Host  # the node that handles it, after any forwarding
    who: Identity
    params: dict[str, Any]
    extras: dict[str, Any] = field(default_factory=dict)  # siblings of `data` in the reply

    @property
    def world(self) -> World:
        return self.lab.world

    @property
    def stack(self) -> Stack:
        return self.lab.stack

    def guest(self, kind: str) -> Machine:
        vmid, node = self.params["vmid"], self.params["node"]
        guest = self.world.guest_by_id(vmid)
        if guest is None or (guest.node, guest.spec.type) != (node, kind):
            folder = "lxc" if kind == "lxc" else "qemu-server"
            raise Refusal(f"Configuration file 'nodes/{node}/{folder}/{vmid}.conf' does not exist")
        return guest

    def need_quorum(self) -> None:
        if self.host.name not in self.world.quorate:
            raise Refusal(NO_QUORUM)

    @contextmanager
    def locked(self, failure: str = "", lock: str = "domain-ha") -> Iterator[None]:
        """A refusal under the cluster's lock gains a prefix."""
        try:
            if self.host.name not in self.world.quorate:
                raise Refusal(f"cfs-lock '{lock}' error: no quorum!")
            yield
        except Refusal as refusal:
            raise Refusal(f"{failure}: {refusal}" if failure else str(refusal)) from None


Handler = Callable[[Call], Any]


@dataclass(frozen=True)
class Route:
    """`needs` is a privilege on the guest or node in the path, else on /."""

    request: str
    handler: Handler
    needs: str | None = None
    params: Schema = field(default_factory=dict)
    by_type: Mapping[str, Schema] = field(default_factory=dict)  # more parameters, by `type`
    since: Version = ()
    public: bool = False
    forwarded: bool = True


class Router:
    def __init__(self, routes: Iterable[Route]) -> None:
        self._routes: dict[tuple[str, int], list[tuple[list[str], Route]]] = {}
        for route in routes:
            method, path = route.request.split()
            steps = path.split("/")
            self._routes.setdefault((method, len(steps)), []).append((steps, route))

    def find(self, method: str, path: str, version: Version) -> tuple[Route, dict[str, str]]:
        """The route, and the parameters that the path holds."""
        given = path.rstrip("/").split("/")
        for steps, route in self._routes.get((method, len(given)), ()):
            pairs = list(zip(steps, given, strict=True))
            if version >= route.since and all(a == b or a.startswith("{") for a, b in pairs):
                return route, {a[1:-1]: b for a, b in pairs if a.startswith("{")}
        raise Refusal(f"Method '{method} {path}' not implemented", 501)


def admit(route: Route, call: Call, in_path: Mapping[str, str]) -> None:
    """Make every check that comes before the handler, and give the call its typed parameters."""
    for name, value in in_path.items():
        if str(call.params.get(name, value)) != value:
            conflict = "duplicate parameter (already defined in URI) with conflicting values!"
            raise invalid({name: conflict})
    if route.needs:
        _check_privilege(call, route.needs, in_path)
    if "node" in in_path and route.forwarded:
        call.host = _forward(call.world, call.host, in_path["node"])
    given, kind = {**call.params, **in_path}, str(call.params.get("type"))
    schema = {**{name: _IN_PATH.get(name, TEXT) for name in in_path}, **route.params}
    prefix = f"oneOf[{kind}]." if kind in route.by_type else ""
    typed = route.by_type.get(kind, {})
    call.params = verify({**schema, **typed}, given, call.host.version, prefix, typed)


def _check_privilege(call: Call, privilege: str, in_path: Mapping[str, str]) -> None:
    path = f"/nodes/{in_path['node']}" if "node" in in_path else "/"
    if privilege.startswith("VM."):
        path = f"/vms/{in_path['vmid']}"
    if not call.who.may(privilege, path):
        raise Refusal(f"Permission check failed ({path}, {privilege})", 403)


def _forward(world: World, origin: Host, node: str) -> Host:
    host = world.hosts.get(origin.name if node == "localhost" else node)
    if host is None:
        raise Refusal(
            f"hostname lookup '{node}' failed - failed to get address info for: {node}:"
            " Name or service not known"
        )
    reached = host.name in world.seen_from(origin) and not world.suffers("api-down", node)
    if host is not origin and not reached:
        raise Refusal("No route to host" if host.isolated else "Connection refused", 595)
    return host
