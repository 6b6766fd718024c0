"""Node load and imbalance, as Proxmox measures them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import attrgetter

from .cluster import Cluster, Guest, Node

Amount = tuple[float, float]  # cores, bytes
_THREADS = attrgetter("maxcpu")


def imbalance(loads: Sequence[float]) -> float:
    """From 0 (even) to 1 (one node carries everything)."""
    # Exact sums, so that the order of the nodes never decides a tie.
    count, total = len(loads), math.fsum(loads)
    if count < 2 or total <= 0:
        return 0.0
    mean = total / count
    deviation = math.sqrt(math.fsum([(load - mean) ** 2 for load in loads]) / count)
    return deviation / mean / math.sqrt(count - 1)


def load_of(used: Amount, capacity: Amount) -> float:
    return (used[0] / capacity[0] + used[1] / capacity[1]) / 2


def capacity_of(node: Node) -> Amount | None:
    return (node.maxcpu, node.maxmem) if node.maxcpu and node.maxmem else None


def size_of(guest: Guest) -> Amount | None:
    """As the guest list has it. No CPU limit is 0 cores."""
    if guest.maxcpu is None or guest.maxmem is None:
        return None
    return guest.maxcpu, guest.maxmem


def static_size(cluster: Cluster, guest: Guest) -> Amount | None:
    """As static mode counts it: a container by `cpulimit`, else `cores`, else without a limit."""
    size, config = size_of(guest), guest.config
    if size is None or config is None or not guest.is_container:
        return size
    cores = float(config.get("cpulimit") or 0) or float(config.get("cores") or 0)
    # The list gives one without a limit its node's threads. Older snapshots kept neither key.
    if cores or guest.maxcpu in map(_THREADS, cluster.nodes.values()):
        return cores, size[1]
    return size


def usage_of(measured: Node | Guest) -> Amount | None:
    if measured.cpu is None or measured.maxcpu is None or measured.mem is None:
        return None
    return measured.cpu * measured.maxcpu, measured.mem


def claim_of(size: Amount, capacity: Amount) -> Amount:
    """What a guest counts for on a node: without a CPU limit, all the cores."""
    return size[0] or capacity[0], size[1]


def occupies_node(cluster: Cluster, guest: Guest) -> bool:
    """Whether the guest counts on its node, once HA has done as it was asked."""
    resource = cluster.resources.get(guest.sid)
    if resource is None or not resource.managed:
        return guest.running
    return resource.requested == "started"


def node_loads(cluster: Cluster, mode: str | None = None) -> dict[str, float]:
    """The load of each online node that has the figures for it; 1 is full.

    Basic mode has no load of its own, so there it is the measured one, as in dynamic mode.
    """
    online = {name: node for name, node in sorted(cluster.nodes.items()) if node.online}
    capacities = {name: size for name, node in online.items() if (size := capacity_of(node))}
    if (mode or cluster.crs.mode) == "static":
        used = _claims(cluster, capacities)
    else:
        used = {name: usage for name in capacities if (usage := usage_of(online[name]))}
    return {name: load_of(amount, capacities[name]) for name, amount in used.items()}


def cluster_imbalance(cluster: Cluster, mode: str | None = None) -> float | None:
    """In percent, by `node_loads`; None when the load of an online node is unknown."""
    loads = node_loads(cluster, mode)
    if len(loads) < sum(node.online for node in cluster.nodes.values()):
        return None
    return 100 * imbalance(list(loads.values()))


def _claims(cluster: Cluster, capacities: dict[str, Amount]) -> dict[str, Amount]:
    used = dict.fromkeys(capacities, (0.0, 0.0))
    for guest in cluster.guests.values():
        if guest.node in used and occupies_node(cluster, guest):
            size = static_size(cluster, guest)
            if size is None:
                del used[guest.node]
                continue
            cores, memory = claim_of(size, capacities[guest.node])
            used[guest.node] = used[guest.node][0] + cores, used[guest.node][1] + memory
    return used
