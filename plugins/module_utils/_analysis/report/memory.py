"""How full a node's memory is. Load averages it with the CPU, which can hide a full node."""

from __future__ import annotations

from ..._model.cluster import Cluster

TIGHT, FULL = 90, 95  # percent


def memory_use(cluster: Cluster) -> dict[str, float]:
    """In percent, for the nodes that report it."""
    return {
        name: round(100 * node.mem / node.maxmem, 1)
        for name, node in cluster.nodes.items()
        if node.mem and node.maxmem and not node.offline
    }
