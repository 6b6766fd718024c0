"""The commands that the API and ha-manager queue for the manager."""

from __future__ import annotations

from collections.abc import Callable

from ..cluster.world import World
from .status import Disarm, HaStatus
from .view import View

Log = Callable[[str], None]


def take_commands(world: World, status: HaStatus, view: View, log: Log) -> None:
    commands, status.commands = status.commands, []
    for verb, *words in commands:
        if verb in ("migrate", "relocate"):
            queue_move(status, view, log, verb, *words)
        elif verb == "disarm-ha":
            _disarm(status, log, *words)
        elif verb == "arm-ha":
            _arm(world, status, log)
        else:
            _maintain(status, log, verb, *words)
        world.stir()


def queue_move(status: HaStatus, view: View, log: Log, how: str, sid: str, target: str) -> None:
    command = f"{how} {sid} {target}"
    if sid not in status.services:
        log(f"crm command error - no such service: {command}")
    elif status.node_status.get(target) != "online":
        log(f"crm command error - node not online: {command}")
    elif status.services[sid].node == target:
        log(f"ignore crm command - service already on target node: {command}")
    elif blockers := view.blockers(sid, target):
        for blocker in blockers:
            cause = (
                f"service '{sid}' is not allowed on node '{target}'"
                if blocker["cause"] == "node-affinity"
                else f"service '{blocker['sid']}' on node '{target}' in negative affinity"
                f" with service '{sid}'"
            )
            log(f"crm command '{command}' error - {cause}")
    else:
        log(f"got crm command: {command}")
        status.services[sid].cmd = how, target
        for partner in (status.services[other] for other in view.partners(sid)):
            if target not in (partner.node, partner.target):
                log(
                    f"crm command '{command}' - {how} service '{partner.sid}' to node '{target}'"
                    f" (service '{partner.sid}' in positive affinity with service '{sid}')"
                )
                partner.cmd = how, target


def _disarm(status: HaStatus, log: Log, mode: str) -> None:
    if status.disarm:
        log(f"ignore disarm-ha command - already in disarm state ({status.disarm.state})")
    else:
        log(f"got crm command: disarm-ha {mode}")
        status.disarm = Disarm(mode)


def _arm(world: World, status: HaStatus, log: Log) -> None:
    if status.disarm is None:
        log("ignore arm-ha command - HA stack is not disarmed")
        return
    log("got crm command: arm-ha")
    if status.disarm.mode == "ignore":
        for sid, service in status.services.items():
            if sid in world.guests and service.target is None:
                result = status.agents[service.node].results.get(sid)
                service.node = world.guests[sid].node
                if result:
                    status.agents[service.node].results[sid] = result
    status.disarm = None


def _maintain(status: HaStatus, log: Log, verb: str, node: str) -> None:
    enable, state = verb == "enable-node-maintenance", status.node_status.get(node)
    if enable and status.disarm:
        log(f"ignoring maintenance command for node {node} - HA stack is disarmed")
    elif enable and state != "online":
        log(f"ignoring maintenance command for node {node} in state {state}")
    else:
        log(f"got crm command: {verb} {node}")
        status.node_request[node] = enable
