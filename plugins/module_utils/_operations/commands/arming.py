"""Disarm and arm HA, and wait until the cluster has really done so."""

from __future__ import annotations

from ..._api.stack import can_disarm, request_arm, request_disarm
from ..._api.state import read_manager, read_membership
from ..._model.cluster import MOVING, RECOVERING, Manager
from ..._model.errors import RefusedError
from ..._model.phrases import listing
from ..module.session import Session
from ..read.waiting import WaitTimeout, wait_for

CANNOT_DISARM = "This cluster cannot disarm HA. That needs Proxmox VE 9.2."
_DELAYS_DISARMING = RECOVERING | MOVING


def disarm(session: Session, resource_mode: str, timeout: float) -> bool:
    """Return whether it had to be asked for."""
    manager = read_stack(session)
    refuse_other_mode(manager, resource_mode)
    is_needed = not manager.disarmed
    if is_needed:
        if not can_disarm(session.client):
            raise RefusedError(CANNOT_DISARM)
        _prepare_write(session)
    if session.check_mode:
        return is_needed
    if is_needed:
        request_disarm(session.client, resource_mode)

    def look() -> str | None:
        manager = read_manager(session.client)
        refuse_other_mode(manager, resource_mode)
        return disarming_state(manager)

    try:
        wait_for(session, "HA to be disarmed", look, timeout)
    except WaitTimeout as error:
        error.args = (
            f"{error} The request stays queued, and nothing is recovered until HA is armed.",
        )
        raise
    return is_needed


def arm(session: Session, timeout: float) -> bool:
    """Return whether it had to be asked for."""
    if not read_stack(session).disarmed:
        return False
    _prepare_write(session)
    if not session.check_mode:
        request_arm(session.client)
        wait_until_armed(session, timeout)
    return True


def wait_until_armed(session: Session, timeout: float) -> None:
    def look() -> str | None:
        manager = read_manager(session.client)
        state = _arming_state(manager)
        resting = {name for name, status in manager.node_status.items() if status == "maintenance"}
        stuck = [sid for sid in _frozen(manager) if manager.services[sid].node not in resting]
        if state is None and stuck:
            session.warn(
                f"HA is armed, but will not recover {listing(stuck)}: they were frozen on a node"
                " that is still down. Bring that node back."
            )
        return state

    wait_for(session, "HA to be armed", look, timeout)


def read_stack(session: Session) -> Manager:
    if not read_membership(session.client).quorate:
        raise RefusedError(
            "The cluster has no quorum, so HA can be neither armed nor disarmed, and its status"
            " is out of date. Bring enough nodes back."
        )
    return read_manager(session.client)


def _prepare_write(session: Session) -> None:
    session.require("write_ha")
    session.changed = True


def refuse_other_mode(manager: Manager, resource_mode: str) -> None:
    if manager.disarmed and manager.resource_mode != resource_mode:
        raise RefusedError(
            f"HA is already {manager.armed_state} with resource_mode {manager.resource_mode},"
            f" and Proxmox ignores a request for {resource_mode}. Arm it first, or ask for"
            f" {manager.resource_mode}."
        )


def disarming_state(manager: Manager) -> str | None:
    if manager.armed_state == "disarmed":
        return None
    if not manager.disarmed:
        return "the HA manager has not acted on the request"
    busy = [
        f"{sid} is in state {service.state}"
        for sid, service in manager.services.items()
        if service.state in _DELAYS_DISARMING
    ]
    return listing(busy, 4) or "the nodes are releasing their watchdogs"


def _arming_state(manager: Manager) -> str | None:
    """The state reads `armed` before the nodes and the resources have followed."""
    if manager.disarmed:
        return f"it is still {manager.armed_state}"
    up = {name for name, status in manager.node_status.items() if status == "online"}
    if late := [n for n, agent in manager.agents.items() if n in up and agent.mode == "disarm"]:
        return f"still disarmed on {listing(late)}"
    frozen = [sid for sid in _frozen(manager) if manager.services[sid].node in up]
    return f"still frozen: {listing(frozen, 4)}" if frozen else None


def _frozen(manager: Manager) -> list[str]:
    return [sid for sid, service in manager.services.items() if service.state == "freeze"]
