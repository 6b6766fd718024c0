"""The HA stack's status, and its disarming."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import Any

from ....module_utils._model.cluster import Row
from ....module_utils._model.config import Resource
from ..cluster import releases
from ..cluster.files import without_none
from ..ha.agent import IDLE
from ..ha.status import AgentStatus, Managed
from . import sections
from .parameters import one_of, required
from .routing import Call, Route

_STALE_SECONDS = 30


def current(call: Call) -> list[Row]:
    name, status = call.host.name, call.stack.status
    quorate = name in call.world.quorate
    verdict = "OK" if quorate else f"No quorum on node '{name}'!"
    rows: list[Row] = [_row("quorum", name, verdict, quorate=int(quorate))]
    if status.master:
        rows.append(_master(call, status.master))
    if call.host.version >= releases.DISARM:
        rows.append(_fencing(call))
    busy = status.busy_nodes()
    rows += [_agent(call, node, node in busy) for node in sorted(status.node_status)]
    return [*rows, *_services(call)]


def _row(kind: str, node: str | None, text: str, subject: str = "", **more: Any) -> Row:
    identity = f"{kind}:{subject}" if subject else kind
    return {"id": identity, "type": kind, "node": node, "status": text, **without_none(more)}


def _stamp(call: Call, node: str, time: int | None) -> tuple[int, str, str]:
    """A node's timestamp by its own clock, its date, and whether it is fresh."""
    world = call.world
    stamp = (time or 0) + world.hosts[node].skew
    age = world.now + call.host.skew - stamp
    health = "detected time drift!" if age < -2 else "active"
    date = datetime.fromtimestamp(stamp, world.zone).ctime()
    return stamp, date, "old timestamp - dead?" if age > _STALE_SECONDS else health


def _master(call: Call, master: str) -> Row:
    status, world = call.stack.status, call.world
    stamp, date, health = _stamp(call, master, status.timestamp)
    if health != "active" and not world.files.resources.rows and call.host.name in world.quorate:
        health = "idle"
    text = f"{master} ({health}, {date})"
    if status.disarm:
        text += f" - {status.disarm.state}, resource mode: {status.disarm.mode}"
    if world.crs.mode != "basic" and call.host.version >= releases.PINS:
        text += f" - {world.crs.mode} load CRS"
        if world.crs.auto_rebalance:
            text += f" (load imbalance: {100 * status.imbalance:.1f}%)"
    return _row("master", master, text, timestamp=stamp)


def _fencing(call: Call) -> Row:
    status, mode = call.stack.status, None
    if status.disarm:
        state, mode = status.disarm.state, status.disarm.mode
        watchdog = "released" if state == "disarmed" else "active"
        text = f"{state}, resource mode: {mode} (CRM watchdog {watchdog})"
    elif status.master and _stamp(call, status.master, status.timestamp)[2] == "active":
        state, text = "armed", "armed (CRM watchdog active)"
    else:
        state, text = "standby", "standby (CRM watchdog standby)"
    row = _row("fencing", status.master or call.host.name, text, resource_mode=mode)
    return {**row, "armed-state": state}


def _agent(call: Call, node: str, busy: bool) -> Row:
    agent = call.stack.status.agents[node]
    if agent.timestamp is None:
        return _row("lrm", node, f"{node} (unable to read lrm status)", node)
    stamp, date, text = _stamp(call, node, agent.timestamp)
    watchdog = "active" if text == "active" and agent.state != IDLE else "standby"
    if text == "active" and agent.mode == "disarm":
        watchdog = "released"
    if agent.mode == "maintenance" or (text == "active" and agent.mode != "active"):
        text = f"{agent.mode} mode"
    elif text == "active":
        text = "idle" if agent.state == IDLE and not busy else agent.state
    if call.host.version >= releases.DISARM:
        text += f", watchdog {watchdog}"
    return _row("lrm", node, f"{node} ({text}, {date})", node, timestamp=stamp)


def _services(call: Call) -> Iterator[Row]:
    world, status = call.world, call.stack.status
    file, version = world.files.resources, call.host.version
    defaults = {"max_restart": 1, "max_relocate": 1}
    defaults.update({"failback": 1} if version >= releases.RULES else {})
    defaults.update({"auto-rebalance": 1} if version >= releases.PINS else {})
    ignoring = status.disarm is not None and status.disarm.mode == "ignore"
    for sid in [*sorted(status.services), *sorted(file.rows.keys() - status.services.keys())]:
        service, resource = status.services.get(sid), file.parsed.get(sid)
        guest = world.guests.get(sid)
        state = "ignore" if ignoring and service else _display(service, resource, guest is not None)
        node = service.node if service else guest.node if guest else None
        more: Row = {"sid": sid, "state": state, "crm_state": service and service.state}
        if resource:
            settings = sections.shown(file.rows[sid], "")
            del settings["digest"]
            more = {**defaults, **settings, **more, "request_state": resource.requested}
        yield _row("service", node, f"{sid} ({node or '---'}, {state})", sid, **more)


def _display(service: Managed | None, resource: Resource | None, exists: bool) -> str:
    if resource is None:
        return "deleting"
    if not resource.managed:
        return "ignored"
    if not exists or service is None:
        return "queued" if exists else "not found"
    if service.state == "started" and not service.running:
        return "starting"
    return {
        ("stopped", "started"): "starting",
        ("stopped", "disabled"): "disabled",
        ("started", "stopped"): "stopping",
        ("started", "disabled"): "stopping",
        ("error", "disabled"): "clearing error flag",
    }.get((service.state, resource.requested), service.state)


def _manager_status(call: Call) -> Row:
    status, name = call.stack.status, call.host.name
    quorum = {"node": name, "quorate": "1" if name in call.world.quorate else ""}
    if status.master is None:
        return {"manager_status": {"node_status": {}}, "quorum": quorum}
    requests = {n: {"maintenance": 1} if on else {} for n, on in status.node_request.items()}
    imbalance = float(f"{status.imbalance:.15g}") or 0
    manager = {
        "master_node": status.master,
        "timestamp": _stamp(call, status.master, status.timestamp)[0],
        "imbalance": imbalance if call.host.version >= releases.PINS else None,
        "node_status": status.node_status,
        "node_request": requests or None,
        "service_status": {sid: _service(one) for sid, one in status.services.items()},
        "disarm": status.disarm and asdict(status.disarm),
    }
    agents = {node: _agent_status(call, node, status.agents[node]) for node in status.node_status}
    return {"manager_status": without_none(manager), "quorum": quorum, "lrm_status": agents}


def _service(service: Managed) -> Row:
    keys = ("state", "node", "uid", "target", "maintenance_node", "failed_nodes", "cmd")
    row = {key: value for key in keys if (value := getattr(service, key))}
    return {**row, "running": 1} if service.running else row


def _agent_status(call: Call, node: str, agent: AgentStatus) -> Row:
    if agent.timestamp is None:
        return {"mode": "unknown"}
    results = {
        result.uid: {"sid": sid, "state": result.state, "exit_code": result.exit_code}
        for sid, result in agent.results.items()
    }
    stamp = _stamp(call, node, agent.timestamp)[0]
    return {"mode": agent.mode, "state": agent.state, "timestamp": stamp, "results": results}


def _disarm(call: Call) -> None:
    with call.locked():
        call.stack.queue("disarm-ha", call.params["resource-mode"])


def _arm(call: Call) -> None:
    with call.locked():
        call.stack.queue("arm-ha")


def _index(call: Call) -> list[Row]:
    rules = ["rules"] if call.host.version >= releases.RULES else []
    return [{"id": name} for name in ("status", "resources", "groups", *rules)]


def _status_index(call: Call) -> list[Row]:
    arming = ["disarm-ha", "arm-ha"] if call.host.version >= releases.DISARM else []
    return [{"name": name} for name in ("current", "manager_status", *arming)]


_PATH = "/cluster/ha/status"
_MODE = {"resource-mode": required(one_of("freeze", "ignore"))}
ROUTES = [
    Route("GET /cluster/ha", _index, "Sys.Audit"),
    Route(f"GET {_PATH}", _status_index),
    Route(f"GET {_PATH}/current", current, "Sys.Audit"),
    Route(f"GET {_PATH}/manager_status", _manager_status, "Sys.Audit"),
    Route(f"POST {_PATH}/disarm-ha", _disarm, "Sys.Console", _MODE, since=releases.DISARM),
    Route(f"POST {_PATH}/arm-ha", _arm, "Sys.Console", since=releases.DISARM),
]
