"""The HA guests before a window, and whether each is back as it was afterwards."""

from __future__ import annotations

from typing import Any

from ..._analysis.safeguards.settling import absences, stays_frozen
from ..._model.cluster import Cluster, Guest
from ..._model.drained import drained_nodes
from ..._model.errors import EvenkeelError
from ..._model.id_ranges import LONGEST_READABLE, pack_ids
from ..._model.notes import Window
from ..._model.phrases import listing
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster
from ..._operations.read.waiting import WaitTimeout, wait_for_cluster
from ..._operations.write.notes import unpacked

MOST_READABLE = 16_000  # characters of the notes, for all nodes together


def running_by_node(cluster: Cluster) -> dict[str, str]:
    """By the guest list and by HA's own word, since the list may be behind."""
    by_node: dict[str, list[int]] = {}
    for sid, guest in cluster.guests.items():
        service = cluster.services.get(sid)
        if cluster.under_ha(sid) and (guest.running or (service and service.running)):
            by_node.setdefault(guest.node, []).append(guest.vmid)
    share = min(LONGEST_READABLE, MOST_READABLE // max(1, len(by_node)))
    return {node: pack_ids(vmids, share) for node, vmids in sorted(by_node.items())}


def check_guests(session: Session, window: Window | None, timeout: float) -> dict[str, Any]:
    def not_back(cluster: Cluster) -> str | None:
        pending = _pending(cluster, window)
        return listing(f"{sid} is {state}" for sid, state in pending.items()) or None

    try:
        wait_for_cluster(session, "each HA resource to be back as it was", not_back, timeout)
    except WaitTimeout as error:
        raise EvenkeelError(
            f"HA is armed, but not every resource is back. {error}", **error.details
        ) from None
    cluster = read_cluster(session)
    frozen = [guest for guest in _on_absent_nodes(cluster) if not guest.stopped]
    if frozen:
        session.warn(_how_to_free(cluster, frozen))
    differences, broken = [], []
    for sid, node in _were_running(cluster, window).items():
        guest = cluster.guests[sid]
        if _state(cluster, sid) == "error":
            broken.append(guest.label)
        elif guest not in frozen and not guest.running:
            differences.append(f"{guest.label} ran before the window and is now {guest.status}")
        elif guest.node != node:
            differences.append(f"{guest.label} ran on {node} and is now on {guest.node}")
    for difference in differences:
        session.warn(f"{difference}.")
    outcome = {"differences": differences, "frozen": [guest.sid for guest in frozen]}
    if broken:
        raise EvenkeelError(
            f"HA is armed, but {listing(broken)} ran before the window and is now in the error"
            " state. Find the cause in its task log, then disable it in HA and start it again.",
            **outcome,
        )
    if window and not (differences or frozen):
        session.say("Every HA resource is back as it was.")
    return outcome


def _were_running(cluster: Cluster, window: Window | None) -> dict[str, str]:
    running = window.running if window else {}
    return {sid: node for node, ids in running.items() for sid in unpacked(cluster, ids)}


def _pending(cluster: Cluster, window: Window | None) -> dict[str, str]:
    if missing := absences(cluster, cluster.nodes):
        return {"every resource": f"out of sight: {missing[0]}"}
    were_running = _were_running(cluster, window)
    pending = {}
    for sid, resource in sorted(cluster.resources.items()):
        state = _state(cluster, sid)
        if stays_frozen(cluster, sid) or sid not in cluster.guests or state == "error":
            continue
        if state == "freeze":
            pending[sid] = "frozen"
        elif sid in were_running and resource.requested == "started":
            pending.update({} if cluster.guests[sid].running else {sid: "not running"})
    return pending


def _state(cluster: Cluster, sid: str) -> str | None:
    service = cluster.services.get(sid)
    return service.state if service else None


def _on_absent_nodes(cluster: Cluster) -> list[Guest]:
    """The frozen ones: HA recovers the others by itself. None is meant to run on a drained node."""
    down = {name for name, node in cluster.nodes.items() if node.offline} - drained_nodes(cluster)
    return [
        guest
        for sid, guest in sorted(cluster.guests.items())
        if guest.node in down and _state(cluster, sid) == "freeze"
    ]


def _how_to_free(cluster: Cluster, frozen: list[Guest]) -> str:
    lines = [
        f"HA does not recover {listing(guest.label for guest in frozen)}: a guest that was frozen"
        " on a node that is still down stays frozen. Make sure that the node is powered off and"
        " stays off. Then run on another node, with its name for TARGET:"
    ]
    for guest in frozen:
        folder = "lxc" if guest.is_container else "qemu-server"
        lines.append(
            f"ha-manager set {guest.sid} --state ignored && sleep 20 &&"
            f" mv /etc/pve/nodes/{guest.node}/{folder}/{guest.vmid}.conf"
            f" /etc/pve/nodes/TARGET/{folder}/ &&"
            f" ha-manager set {guest.sid} --state {cluster.resources[guest.sid].requested}"
        )
    return "\n".join(lines)
