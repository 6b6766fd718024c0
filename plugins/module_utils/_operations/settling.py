"""What HA is still busy with, judged from one reading of the cluster."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.cluster import Cluster, Manager, Service
from .._model.config import Resource

STALE_SECONDS = 30
_MOVING = ("migrate", "relocate")
_AT_REST = ("stopped", "error")


def unfinished(cluster: Cluster) -> Iterator[str]:
    """Empty when HA has done what the configuration asks, or has given up."""
    manager = cluster.manager or Manager()
    for sid, service in manager.services.items():
        if service.state in _MOVING:
            yield f"{cluster.label(sid)} is moving from {service.node} to {service.target}"
    if manager.armed_state == "disarming":
        yield "HA is disarming"
    if manager.disarmed:
        return
    managed = managed_resources(cluster)
    if managed and manager.timestamp is None:
        yield "the HA manager has not run yet"
    elif managed and (cluster.time or 0) - (manager.timestamp or 0) > STALE_SECONDS:
        yield "the HA manager is not running"
    else:
        for sid, resource in managed.items():
            if state := _unfinished(cluster, resource, manager.services.get(sid)):
                yield f"{cluster.label(sid)} {state}"


def managed_resources(cluster: Cluster) -> dict[str, Resource]:
    return {sid: r for sid, r in cluster.resources.items() if r.managed and sid in cluster.guests}


def still_on(cluster: Cluster, node: str, every_guest: bool) -> Iterator[str]:
    """The guests that keep a node from being empty."""
    services = (cluster.manager or Manager()).services
    for sid, guest in cluster.guests.items():
        service = services.get(sid)
        if service and service.node == node and service.state not in _AT_REST:
            yield f"{guest.label} is {'leaving' if service.state in _MOVING else 'still there'}"
        elif every_guest and guest.node == node and guest.running:
            yield f"{guest.label} runs there{'' if service else ' outside HA, which never moves it'}"


def _unfinished(cluster: Cluster, resource: Resource, service: Service | None) -> str | None:
    if service is None:
        return "is not yet known to the HA manager"
    guest, node = cluster.guests[resource.sid], cluster.nodes.get(service.node)
    node_is_down = node is None or node.status == "offline"
    if service.state in _MOVING or (service.state == "freeze" and node_is_down):
        return None  # the first is told elsewhere, and the second lasts until the node is back
    if service.state == "error":
        return "is being disabled" if resource.requested == "disabled" else None
    wanted = "started" if resource.requested == "started" else "stopped"
    if service.state != wanted:
        return f"is in state {service.state}"
    if wanted == "started" and node_is_down:
        return f"is on {service.node}, which is down"
    if wanted == "started" and not service.running:
        return "is starting"
    if guest.lock == "migrate" or guest.node != service.node:
        return "is finishing its move"
    return None
