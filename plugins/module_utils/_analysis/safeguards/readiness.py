"""Whether the cluster is in a state to be worked on. Each answer is a list of what is wrong."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ..._model.cluster import CHANGING_NODE, Cluster, Row
from ..audit.checks.health import health_findings

RELEASED = "wait_for_agent_lock"
_INACTIVE = ("stopped", "freeze", "error")
_STOPS_A_WINDOW = ("no-quorum", "ha-manager-stale")
_STOPS_ROLLING_WORK = (
    *_STOPS_A_WINDOW,
    "ha-disarmed",
    "resource-in-error",
)
_NODE_ABSENT = ("node-offline", "node-in-maintenance")
_BUSY_TASKS = {
    "qmigrate": "migration",
    "vzmigrate": "migration",
    "migrateall": "bulk migration",
    "vzdump": "backup",
}


def tasks_under_way(cluster: Cluster) -> list[Row]:
    """A dead node's last tasks stay in the cluster's list, and never end."""
    up = set(cluster.reachable_nodes)
    return [task for task in cluster.running_tasks or () if task.get("node") in up]


def activity(cluster: Cluster) -> list[str]:
    """The migrations and backups under way."""
    services = sorted(cluster.services.items())
    moves = [f"HA is moving {sid}" for sid, one in services if one.state in CHANGING_NODE]
    if cluster.running_tasks is None:
        return [*moves, "the running tasks cannot be read"]
    return moves + [
        f"a {_BUSY_TASKS[task['type']]}{_of(task.get('id'))} is running on {task.get('node')}"
        for task in tasks_under_way(cluster)
        if task.get("type") in _BUSY_TASKS
    ]


def uses_ha(cluster: Cluster) -> bool:
    return any(resource.managed for resource in cluster.resources.values())


def live_watchdogs(cluster: Cluster) -> list[str]:
    """`disarmed` does not cover a node in maintenance, so each node's own word counts."""
    agents = cluster.agents
    # An agent in maintenance closes its watchdog with its last active service, and never says so.
    active = (one for one in cluster.services.values() if one.state not in _INACTIVE)
    busy = {node for service in active for node in (service.node, service.target)}
    return [
        name
        for name, agent in sorted(agents.items())
        if agent.state not in (None, RELEASED)
        and (agent.state != "maintenance" or name in busy)
        and name in cluster.nodes
        and not cluster.nodes[name].offline
    ]


def reasons_against_window(cluster: Cluster) -> list[str]:
    """Few, because a window is how people fix the other findings."""
    busy = [f"Wait until this is over: {doing}." for doing in activity(cluster)]
    return [*_blockers(cluster, _STOPS_A_WINDOW), *busy]


def reasons_against_rolling(cluster: Cluster, in_hand: str = "") -> list[str]:
    """Why no further node may be taken out of service."""
    nodes = dict(cluster.nodes)
    if in_hand and nodes[in_hand].status == "maintenance":
        nodes[in_hand] = replace(nodes[in_hand], status="online")
    absent = _blockers(replace(cluster, nodes=nodes), _NODE_ABSENT)
    return [*absent, *_blockers(cluster, _STOPS_ROLLING_WORK)]


def reasons_against_return(cluster: Cluster) -> list[str]:
    """Why HA would not bring a drained node's guests back now."""
    return _blockers(cluster, (*_STOPS_A_WINDOW, "ha-disarmed"))


def _blockers(cluster: Cluster, ids: Collection[str]) -> list[str]:
    findings = health_findings(cluster)
    return [f"{finding.message} {finding.remedy}" for finding in findings if finding.id in ids]


def _of(vmid: object) -> str:
    return f" of guest {vmid}" if vmid else ""
