"""The reasons for which nothing may be moved just now."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..._model.activity import ClusterChange
from ..._model.cluster import CHANGING_NODE, RECOVERING, Cluster
from ..._model.notes import RECOVER, NodeWork, Pause, Rollout, Stop, Window
from ..._model.phrases import duration, listing
from ..._model.rules import effective_rules
from ..._policy.desired import desired_state
from ..._policy.document import Policy
from ..._policy.quiet_hours import is_quiet
from ..._policy.selectors import Finder
from ..._policy.spread import spread_states, with_homes
from ..audit.checks.health import health_findings
from .readiness import tasks_under_way

_UNSOUND = ("no-quorum", "ha-manager-stale", "ha-disarmed", "metrics-missing")


def reasons_to_wait(
    cluster: Cluster, policy: Policy, now: int, changes: Iterable[ClusterChange], quiet_period: int
) -> list[str]:
    """`cluster` comes without a pause of the caller's own."""
    found = [*_owners(cluster), *_ha(cluster), *_backups(cluster)]
    if periods := [one.text for one in policy.quiet_hours if is_quiet([one], now, cluster)]:
        found.append(f"It is within quiet_hours ({listing(periods)}).")
    boots = [
        ClusterChange(now - node.uptime, f"the start of {name}")
        for name, node in cluster.nodes.items()
        if node.uptime is not None and not node.offline
    ]
    last = max([*changes, *boots], key=lambda change: change.time, default=None)
    if last is not None and (age := max(0, now - last.time)) < quiet_period:
        found.append(
            f"The cluster changed {duration(age)} ago ({last.what}). The quiet period of"
            f" {duration(quiet_period)} ends in {duration(quiet_period - age)}."
        )
    return found


def enrolled_by(cluster: Cluster, policy: Policy) -> set[str]:
    """Their enrolment is no other change: `apply` and then `rebalance` is one piece of work."""
    finder = Finder(cluster)
    entries = (entry for entry in policy.resources if not entry.absent)
    return {sid for entry in entries for sid in finder.select(entry.selection, stored=True)}


def awaiting_apply(cluster: Cluster, policy: Policy) -> dict[str, str]:
    """Guests whose rules the policy would change: `apply` might move them back."""
    now = effective_rules(cluster)
    wanted = effective_rules(desired_state(cluster, replace(policy, spread=())))
    spread = effective_rules(with_homes(cluster, spread_states(cluster, policy)))
    return {
        sid: "has rules in the policy that are not applied yet"
        for sid in cluster.guests
        if now.partners(sid) != wanted.partners(sid)
        or now.rivals(sid) != wanted.rivals(sid)
        or now.node_table(sid) != wanted.node_table(sid)
        or now.node_table(sid) not in (None, spread.node_table(sid))
    }


def _owners(cluster: Cluster) -> Iterator[str]:
    notes = cluster.notes
    if notes.get(Stop):
        yield "An emergency stop is in force, until a run with evenkeel_balancer_on=true lifts it."
    if rollout := notes.get(Rollout):
        yield f"A rollout is under way, at step {rollout.step}, and decides who may move."
    if other := notes.get(Window) or notes.get(NodeWork) or notes.get(Pause):
        yield (
            f"The cluster's notes say that {other.owner} is at work. If it was interrupted, run"
            f" `{RECOVER}`."
        )


def _ha(cluster: Cluster) -> Iterator[str]:
    for finding in health_findings(cluster):
        if finding.id in _UNSOUND and finding.blocks:
            yield finding.message
    if cluster.manager is None:
        return
    states = {sid: service.state for sid, service in sorted(cluster.manager.services.items())}
    # HA waits a minute before it fences a node; its guests are as good as lost already.
    lost = {name for name, node in cluster.nodes.items() if node.offline}
    recovering = [
        cluster.label(sid)
        for sid, state in states.items()
        if state in RECOVERING
        or (state == "started" and cluster.manager.services[sid].node in lost)
    ]
    if recovering:
        yield f"HA is recovering {listing(recovering)}."
    if moving := [cluster.label(sid) for sid, state in states.items() if state in CHANGING_NODE]:
        yield f"HA is moving {listing(moving)}."


def _backups(cluster: Cluster) -> Iterator[str]:
    tasks = (task for task in tasks_under_way(cluster) if task.get("type") == "vzdump")
    nodes = {str(task.get("node")) for task in tasks}
    nodes |= {guest.node for guest in cluster.guests.values() if guest.lock == "backup"}
    if nodes := {name for name in nodes if not cluster.nodes[name].offline}:
        yield f"A backup is running on {listing(sorted(nodes))}."
