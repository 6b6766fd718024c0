"""The lab's own endpoints."""

from __future__ import annotations

import json
from dataclasses import replace

from ....module_utils._model.cluster import Row
from ....module_utils._model.errors import RefusedError
from ....module_utils._model.notes import Notes, read_notes
from ....module_utils._model.snapshot import dump_snapshot, split_list
from ..certificates import fingerprint
from ..cluster import replication
from ..cluster.world import Host, Refusal
from ..ha.view import guest_now, node_now
from ..node.modules import run_module
from ..node.shell import run_command
from .logs import journal_text
from .parameters import NODE, TEXT, Param, invalid, required
from .routing import Call, Route

_MOST_ROUNDS = 1_000_000


def _rounds(call: Call) -> Row:
    call.lab.run_rounds(call.params.get("n", 1))
    return {"time": call.world.now}


def _event(call: Call) -> None:
    try:
        call.lab.happen(call.params["event"])
    except ValueError as error:
        raise invalid({"event": str(error)}) from None


def _token(call: Call) -> Row:
    return {"token_id": call.lab.access.add_token(split_list(call.params.get("privileges")))}


def _reach(call: Call, command: str) -> Host:
    """The node, once the command is on its record."""
    world, name = call.world, call.params["node"]
    if name not in world.hosts:
        raise invalid({"node": f"the lab has no node {name}"})
    if not world.hosts[name].up or world.suffers("ssh-down", name):
        raise Refusal(f"No route to host {name}", 595)
    world.records.commands.append({"node": name, "command": command, "time": world.now})
    call.lab.notice(f"{name}: {command}")
    return world.hosts[name]


def _shell(call: Call) -> Row:
    command = call.params["command"]
    return run_command(call.stack, _reach(call, command), command)._asdict()


def _module(call: Call) -> Row:
    name = call.params["module"].removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
    try:
        arguments = dict(json.loads(call.params.get("arguments", "{}")))
    except (TypeError, ValueError):
        raise invalid({"arguments": "it must be a JSON object"}) from None
    return run_module(call.stack, name, arguments, lambda command: _reach(call, command))


def _snapshot(call: Call) -> Row:
    world, status = call.world, call.stack.status
    nodes = {}
    for name, host in world.hosts.items():
        draining = status.node_status.get(name) == "maintenance"
        node = node_now(world, host, "maintenance" if draining else "online")
        node = replace(node, history=None, uptime=world.now - host.booted)
        node = replace(node, inactive_storage=sorted(host.inactive))
        nodes[name] = node if host.up else replace(node, status="offline", cpu=None, mem=None)
    try:
        notes = read_notes(world.options.get("description", ""))
    except RefusedError:
        notes = Notes()  # damaged; the description shows how
    cluster = replace(
        world.origin,
        nodes=nodes,
        guests={sid: guest_now(world, guest) for sid, guest in world.guests.items()},
        crs=world.crs,
        resources=world.files.resources.parsed,
        rules=world.files.rules.parsed,
        notes=notes,
        running_tasks=[one.as_row() for one in world.records.tasks.values() if not one.status],
        replication=world.origin.replication
        and [{**job.config, **replication.state(world, job)} for job in world.replication],
        identity=fingerprint(call.lab.certificates.cluster.root),
        unread={},
        options={key: value for key, value in world.options.items() if key != "crs"},
        manager=status.as_manager(),
        time=world.now,
        quorate=bool(world.quorate),
    )
    return dump_snapshot(cluster)


def _record(call: Call) -> Row:
    world, records = call.world, call.world.records
    return {
        "journal": [journal_text(world, line) for line in records.journal],
        "tasks": [task.as_row() for task in records.tasks.values()],
        "commands": records.commands,
        "reboots": records.reboots,
        "ceph_flags": sorted(world.ceph_flags),
    }


_ROUNDS = {"n": Param("integer", minimum=0, maximum=_MOST_ROUNDS)}
_MODULE = {"node": required(NODE), "module": required(TEXT), "arguments": TEXT}
ROUTES = [
    Route("POST /lab/rounds", _rounds, params=_ROUNDS, public=True),
    Route("POST /lab/event", _event, params={"event": required(TEXT)}, public=True),
    Route("POST /lab/token", _token, "Sys.Modify", {"privileges": TEXT}),
    Route(
        "POST /lab/shell",
        _shell,
        "Sys.Console",
        {"node": required(NODE), "command": required(TEXT)},
    ),
    Route("POST /lab/module", _module, "Sys.Console", _MODULE),
    Route("GET /lab/snapshot", _snapshot, "Sys.Audit"),
    Route("GET /lab/record", _record, "Sys.Audit"),
    Route("POST /lab/stop", lambda call: call.lab.stop_asked.set(), "Sys.Modify"),
]
