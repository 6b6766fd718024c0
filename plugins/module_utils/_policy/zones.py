"""The policy's zones, in the cluster's own spelling of its nodes."""

from __future__ import annotations

from dataclasses import replace

from .._model.cluster import Cluster
from .document import QDEVICE, Policy
from .section import Mistakes
from .values import read_node


def resolve_zones(cluster: Cluster, policy: Policy) -> Policy:
    mistakes = Mistakes()
    zone_of: dict[str, str] = {}
    for zone, names in policy.zones.items():
        for name in names:
            with mistakes.noted():
                place = f"zones.{zone}"
                node = QDEVICE if name.lower() == QDEVICE else read_node(name, place, cluster)
                if zone_of.setdefault(node, zone) != zone:
                    mistakes.add(f"{place}: {node} is in {zone_of[node]} too. Keep it in one.")
    mistakes.raise_any()
    zones = {zone: tuple(n for n in zone_of if zone_of[n] == zone) for zone in policy.zones}
    return replace(policy, zones=zones)
