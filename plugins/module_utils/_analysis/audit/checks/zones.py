"""Do we survive the loss of a zone?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...._model.cluster import Cluster
from ...._model.phrases import gibibytes, listing
from ...._policy.document import QDEVICE, Policy
from ...._policy.spread import SpreadState, is_even, spread_states, tally, zone_nodes
from ...capacity.failover import Loss, loss_of
from ...capacity.quorum import keeps_quorum
from ...placement.memory import memory_basis
from ..finding import Finding, unknown


def zone_findings(cluster: Cluster, policy: Policy) -> list[Finding]:
    found = [
        finding for state in spread_states(cluster, policy) for finding in _skew(cluster, state)
    ]
    qdevice_zone = next((zone for zone, nodes in policy.zones.items() if QDEVICE in nodes), None)
    if qdevice_zone is not None and cluster.qdevice is None:
        # The snapshot does not say whether there is one, and the policy does.
        cluster = replace(cluster, qdevice={"State": "Connected"})
    for zone, nodes in zone_nodes(cluster, policy).items():
        found += _quorum(cluster, zone, nodes, qdevice_zone)
        if up := [node for node in nodes if not cluster.nodes[node].offline]:
            found += _recovery(cluster, policy, zone, loss_of(cluster, up, policy.failover))
    return found


def _skew(cluster: Cluster, state: SpreadState) -> Iterator[Finding]:
    standing, settled = state.standing(cluster), state.settled(cluster)
    if is_even(standing) and is_even(settled):
        return
    message = f"Spread {state.spread.name} is uneven. Its running guests: {tally(standing)}."
    if settled != standing:
        message += f" Once those that are away have returned: {tally(settled)}."
    remedy = "Run the rebalance playbook, which moves one guest at a time to the emptier zone."
    if is_even(settled):
        remedy = "Bring the missing nodes back into service. The guests keep their zone and return."
    data = {"spread": state.spread.name, "running": standing, "settled": settled}
    yield Finding("zone-skew", "warning", (state.spread.name, *standing), message, remedy, data)


def _quorum(
    cluster: Cluster, zone: str, nodes: Sequence[str], qdevice_zone: str | None
) -> Iterator[Finding]:
    cases = [True, False] if qdevice_zone is None else [qdevice_zone == zone]
    verdicts = {keeps_quorum(cluster, nodes, qdevice_lost) for qdevice_lost in cases}
    subjects, data = (zone, *nodes), {"zone": zone, "question": "quorum"}
    if verdicts == {False}:
        message = (
            f"Without zone {zone} the cluster loses quorum: no guest is recovered, and the other"
            " nodes that run HA guests fence themselves."
        )
        if qdevice_zone is not None and not cluster.qdevice:
            message += f" The policy puts a QDevice in {qdevice_zone}, but the cluster has none."
        remedy = "Give no zone half of the votes: use a third zone, with a node or a QDevice in it."
        yield Finding("zone-loss", "warning", subjects, message, remedy, data)
    elif verdicts != {True}:
        message = (
            f"Without zone {zone}, quorum depends on a QDevice outside it, and the policy does not"
            " say where one is."
        )
        remedy = f"List `{QDEVICE}` in the zone where it is. If there is none, quorum is lost."
        yield Finding("zone-loss", "unknown", subjects, message, remedy, data)


def _recovery(cluster: Cluster, policy: Policy, zone: str, loss: Loss) -> Iterator[Finding]:
    if down := [*loss.stranded, *loss.unstartable]:
        yield Finding(
            "zone-loss",
            "warning",
            (zone, *down),
            f"Without zone {zone}, HA finds no node that can run"
            f" {listing(map(cluster.label, down))}.",
            "Let their strict rules, disks and devices reach another zone, and keep no more guests"
            " apart than the other zones have nodes.",
            {"zone": zone, "question": "placement"},
        )
    if loss.overfull:
        short = {node: use.short for node, use in loss.overfull.items()}
        gaps = listing(f"{node} by {gibibytes(size)}" for node, size in short.items())
        yield Finding(
            "zone-loss",
            "warning",
            (zone, *loss.overfull),
            f"Without zone {zone}, HA overfills the memory of {gaps}."
            f" {memory_basis(policy.failover)}",
            f"Add memory to the other zones, or run fewer HA guests in {zone}.",
            {"zone": zone, "question": "memory", "short": short},
        )
    elif loss.unmeasured:
        message = (
            f"Whether the guests of zone {zone} fit elsewhere is unknown: there are no figures for"
            f" {listing(loss.unmeasured)}."
        )
        yield unknown("zone-loss", message, [zone])
