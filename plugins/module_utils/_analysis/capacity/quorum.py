"""Corosync's vote count."""

from __future__ import annotations

from collections.abc import Collection

from ..._model.cluster import Cluster, Node


def node_votes(node: Node) -> int:
    votes = str((node.corosync or {}).get("quorum_votes", 1))
    return int(votes) if votes.isdecimal() else 1


def qdevice_connected(cluster: Cluster) -> bool:
    return bool(cluster.qdevice and cluster.qdevice.get("State", "Connected") == "Connected")


def keeps_quorum(
    cluster: Cluster, lost: Collection[str], qdevice_lost: bool = False
) -> bool | None:
    """Without these nodes and those already offline. None when it hangs on an unread QDevice."""
    total = sum(map(node_votes, cluster.nodes.values()))
    left = sum(
        node_votes(node)
        for name, node in cluster.nodes.items()
        if name not in lost and not node.offline
    )
    if cluster.qdevice is None:
        # Proxmox advises a QDevice only for an even number of nodes, where it breaks the tie.
        return None if left and 2 * left == total else 2 * left > total
    extra = _qdevice_votes(cluster, total)
    voting = left and not qdevice_lost and qdevice_connected(cluster)
    return 2 * (left + (extra if voting else 0)) > total + extra


def _qdevice_votes(cluster: Cluster, total: int) -> int:
    if not cluster.qdevice:
        return 0
    algorithm = str(cluster.qdevice.get("Algorithm", "")).lower()
    return total - 1 if algorithm == "lms" else 1
