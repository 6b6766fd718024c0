"""What HA is still busy with, judged from one reading of the cluster."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._model.cluster import MANAGER_STALE_SECONDS, MOVING, Cluster, Manager, Service
from ..._model.config import Resource
from ..._model.drained import drained_nodes
from ..._model.phrases import listing

_INACTIVE = ("stopped", "error")


def settling_state(cluster: Cluster) -> str | None:
    if not cluster.quorate:
        return "the cluster has no quorum"
    return listing(_unfinished(cluster), 4) or None


def drain_state(cluster: Cluster, node: str, every_guest: bool) -> str | None:
    if not cluster.quorate:
        return "the cluster has no quorum"
    if (cluster.manager or Manager()).node_status.get(node) != "maintenance":
        return f"{node} is not in maintenance"
    return listing(_still_on(cluster, node, every_guest), 4) or None


def stays_frozen(cluster: Cluster, sid: str) -> bool:
    """HA thaws a resource only once its node is up and out of maintenance."""
    service = cluster.services.get(sid)
    if service is None or service.state != "freeze":
        return False
    node = cluster.nodes.get(service.node)
    return node is None or node.offline or node.name in drained_nodes(cluster)


def _unfinished(cluster: Cluster) -> Iterator[str]:
    """Empty when HA has done what the configuration asks, or has given up."""
    manager = cluster.manager or Manager()
    for sid, service in manager.services.items():
        if service.state in MOVING:
            yield f"{cluster.label(sid)} is moving from {service.node} to {service.target}"
    if manager.armed_state == "disarming":
        yield "HA is disarming"
    if manager.disarmed:
        return
    managed = cluster.ha_guests()
    if managed and manager.timestamp is None:
        yield "the HA manager has not run yet"
    elif managed and (cluster.time or 0) - (manager.timestamp or 0) > MANAGER_STALE_SECONDS:
        yield "the HA manager is not running"
    else:
        for sid in sorted(managed):
            if state := _lagging(cluster, cluster.resources[sid], manager.services.get(sid)):
                yield f"{cluster.label(sid)} {state}"


def _still_on(cluster: Cluster, node: str, every_guest: bool) -> Iterator[str]:
    """The guests that keep a node from being empty."""
    services = cluster.services
    for sid, guest in cluster.guests.items():
        service = services.get(sid)
        if service and service.node == node and service.state not in _INACTIVE:
            yield f"{guest.label} is {'leaving' if service.state in MOVING else 'still there'}"
        elif every_guest and guest.node == node and guest.running:
            outside = "" if service else " outside HA, which never moves it"
            yield f"{guest.label} runs there{outside}"


def _lagging(cluster: Cluster, resource: Resource, service: Service | None) -> str | None:
    if service is None:
        return "is not yet known to the HA manager"
    guest, node = cluster.guests[resource.sid], cluster.nodes.get(service.node)
    node_is_down = node is None or node.offline
    if service.state in MOVING or stays_frozen(cluster, resource.sid):
        return None  # the first is told elsewhere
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


def absences(cluster: Cluster, excused: Collection[str] = ()) -> list[str]:
    """What keeps the cluster from being whole. Nobody waits for a drained node."""
    excused = {*excused, *drained_nodes(cluster)}
    if cluster.quorate is False:
        return ["the cluster has no quorum"]
    seen_by_ha = cluster.manager.node_status if cluster.manager and not cluster.manager.idle else {}
    return [
        f"{name} is offline" if node.offline else f"HA has not seen {name} again"
        for name, node in sorted(cluster.nodes.items())
        if name not in excused and (node.offline or seen_by_ha.get(name) == "unknown")
    ]
