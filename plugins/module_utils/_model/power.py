"""Where a guest's power state cannot be taken as it reads."""

from __future__ import annotations

from .cluster import MOVING, Cluster, Guest

# The tasks that hold these locks may start the guest at their end, without asking HA.
_RESTARTING_LOCKS = ("backup", "migrate", "rollback")


def may_restart(guest: Guest) -> bool:
    """It is down, and nothing tells a stop-mode backup from the backup of a stopped guest."""
    return guest.status == "stopped" and guest.lock in _RESTARTING_LOCKS


def present_state(guest: Guest) -> str | None:
    """The HA state that would neither start nor stop it; None when that cannot be told."""
    if guest.running:
        return "started"
    return "stopped" if guest.stopped and not may_restart(guest) else None


def why_unknown(cluster: Cluster, guest: Guest, whose: str = "its") -> str:
    """For a guest without a `present_state`."""
    if may_restart(guest):
        return f"the task that holds {whose} `{guest.lock}` lock may still start the guest again"
    if cluster.nodes[guest.node].offline:
        return f"{whose} node is down"
    return f"{whose} node is down or gives no report"


def worth_asking(cluster: Cluster) -> set[str]:
    """The guests whose state the list leaves open, though their node may tell it."""
    return {
        sid
        for sid, guest in cluster.guests.items()
        if present_state(guest) is None and not cluster.nodes[guest.node].offline
    }


def why_ha_is_needed(cluster: Cluster, sid: str) -> str | None:
    """Why the guest could stay down if it left HA now."""
    guest, service = cluster.guests.get(sid), cluster.services.get(sid)
    if guest is None or cluster.resources[sid].requested != "started":
        return None
    if guest.status == "unknown":
        return f"{why_unknown(cluster, guest)}, and only HA would start it again"
    if service is None or service.state == "error":
        return None
    restarts = service.state == "relocate" or (guest.is_container and service.state in MOVING)
    if restarts or not (guest.running or service.running):
        return "HA is about to start it"
    return None
