"""What else stops when a node fences itself?"""

from __future__ import annotations

from collections.abc import Iterator

from ...._model.cluster import Cluster
from ...._model.phrases import count
from ..context import AuditContext
from ..finding import Finding

_WATCHDOG = {
    "armed": "Its watchdog is armed",
    "policy": "This policy is what arms its watchdog",
    "idle": "Its watchdog is not armed, but will be once an HA guest is placed there",
}


def fencing_findings(context: AuditContext) -> Iterator[Finding]:
    armed, wanted = _armed(context.before), _armed(context.settled)
    if context.policy.crs and context.cluster.crs.balancing and not context.before.crs.balancing:
        wanted.update(*(context.balancer_targets(sid) for sid in context.balanced))
    for node, loss in context.losses.items():
        if not loss.outside_ha:
            continue
        watchdog = "armed" if node in armed else "policy" if node in wanted else "idle"
        yield Finding(
            "blast-radius",
            "warning" if watchdog == "policy" else "info",
            (node, *loss.outside_ha),
            f"{node} runs {count(len(loss.outside_ha), 'guest')} outside HA:"
            f" {context.cluster.labels(loss.outside_ha)}. {_WATCHDOG[watchdog]}: after 60 s"
            " without quorum the node resets itself, and HA restarts none of them.",
            "Enrol those that matter, and set `onboot` on the others so that they come back with"
            " the node. Disarm HA before work on the cluster network.",
            {
                "node": node,
                "guests": len(loss.outside_ha),
                "watchdog": watchdog,
                "armed_by_policy": watchdog == "policy",
            },
            about=(node,),
        )


def _armed(cluster: Cluster) -> set[str]:
    agents = cluster.agents
    return {name for name, agent in agents.items() if agent.state == "active"} | {
        cluster.guests[sid].node
        for sid, resource in cluster.resources.items()
        if resource.requested == "started" and sid in cluster.guests
    }
