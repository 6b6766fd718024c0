"""Which nodes a plan is done with. Nothing else tells, since anybody's tasks may leave no trace."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..._model.cluster import Cluster
from ..._model.notes import Entry, NodeWork

MOST_PLANS = 20


@dataclass(frozen=True)
class NodesDone(Entry):
    KEY = "nodes-done"
    plans: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by id, the oldest first


def nodes_left(cluster: Cluster, plan_id: str, nodes: Iterable[str]) -> list[str]:
    """A node that is still out of service is not done with."""
    done, work = _noted(cluster).get(plan_id, ()), cluster.notes.get(NodeWork)
    return [node for node in nodes if node not in done or (work and work.node == node)]


def with_node_done(cluster: Cluster, plan_id: str, node: str) -> Cluster:
    plans = dict(_noted(cluster))
    plans[plan_id] = sorted({*plans.pop(plan_id, ()), node})
    latest = dict(list(plans.items())[-MOST_PLANS:])
    return replace(cluster, notes=cluster.notes.put(NodesDone(latest)))


def _noted(cluster: Cluster) -> Mapping[str, Sequence[str]]:
    return (cluster.notes.get(NodesDone) or NodesDone()).plans
