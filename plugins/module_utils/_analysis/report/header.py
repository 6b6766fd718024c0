"""A cluster in a few figures: the head of its report, and its line in the fleet overview."""

from __future__ import annotations

from typing import Any

from ..._model.cluster import Cluster
from ..._model.load import cluster_imbalance
from ..._model.notes import FinishedRollout, Pause, Rollout, Stop
from ..._model.phrases import dotted
from .memory import memory_use


def report_header(cluster: Cluster) -> dict[str, Any]:
    """Keys that this reading cannot tell are left out, so that an earlier reading's may stay."""
    versions = sorted({node.version for node in cluster.nodes.values() if node.version})
    imbalance = cluster_imbalance(cluster)
    memory = memory_use(cluster)
    fullest = max(memory, key=memory.__getitem__, default=None)
    sometimes_read = {
        "identity": cluster.identity,
        "utc_offset": cluster.utc_offset,
        "timezone": cluster.timezone,
        "versions": [dotted(version) for version in versions] or None,
    }
    return {
        "name": cluster.name,
        "time": cluster.time,
        **{key: value for key, value in sometimes_read.items() if value is not None},
        "nodes": len(cluster.nodes),
        "nodes_online": sum(node.online for node in cluster.nodes.values()),
        "guests": sum(not guest.template for guest in cluster.guests.values()),
        "resources": len(cluster.resources),
        "rules": len(cluster.rules),
        "mode": cluster.crs.mode,
        "balancer": _balancer(cluster),
        "threshold": cluster.crs.threshold,
        "imbalance": None if imbalance is None else round(imbalance, 4),
        "fullest": fullest and {"node": fullest, "percent": memory[fullest]},
        "rollout": _rollout(cluster),
    }


def _balancer(cluster: Cluster) -> str:
    if cluster.crs.auto_rebalance:
        return "on" if cluster.crs.balancing else "inert"
    if cluster.notes.get(Stop):
        return "stopped"
    return "paused" if cluster.notes.get(Pause) else "off"


def _rollout(cluster: Cluster) -> dict[str, Any]:
    if under_way := cluster.notes.get(Rollout):
        status = "next" if under_way.observing_since is None else "observing"
        return {"status": status, "step": under_way.step}
    return {"status": "finished" if cluster.notes.get(FinishedRollout) else "none", "step": None}
