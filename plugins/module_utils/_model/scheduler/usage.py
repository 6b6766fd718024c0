"""The scheduler's books: what each node holds, by count, by configured size and as measured."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence

from ..cluster import Cluster
from ..load import Amount, capacity_of, claim_of, static_size, usage_of

NOTHING: Amount = (0.0, 0.0)


class Usage:
    """A missing figure counts as nothing here; `Scheduler.unknown` says where that matters."""

    def __init__(self, cluster: Cluster) -> None:
        nodes, guests = cluster.nodes.items(), cluster.guests.items()
        self.capacity = {name: size for name, node in nodes if (size := capacity_of(node))}
        self.sizes = {sid: size for sid, guest in guests if (size := static_size(cluster, guest))}
        self.demands: Mapping[str, Amount] = {
            sid: used for sid, guest in guests if (used := usage_of(guest))
        }
        self.measured = {name: used for name, node in nodes if (used := usage_of(node))}
        self.occupants = dict.fromkeys(cluster.nodes, 0)
        self.claimed = dict.fromkeys(cluster.nodes, NOTHING)
        self.starting = dict.fromkeys(cluster.nodes, NOTHING)

    def copy(self) -> Usage:
        twin = copy.copy(self)
        twin.measured, twin.occupants = dict(self.measured), dict(self.occupants)
        twin.claimed, twin.starting = dict(self.claimed), dict(self.starting)
        return twin

    def occupy(self, sid: str, node: str, sign: int = 1) -> None:
        self.occupants[node] += sign
        self._claim(self.claimed, sid, node, sign)

    def expect(self, sid: str, node: str, sign: int = 1) -> None:
        """Book a guest that is starting, and so is not yet in the node's measurement."""
        self._claim(self.starting, sid, node, sign)

    def carry(self, sid: str, source: str | None, target: str | None) -> None:
        """Move a guest's measured usage from one node's measurement to another's."""
        cores, memory = self.demands.get(sid, NOTHING)
        if source in self.measured:
            used = self.measured[source]
            self.measured[source] = max(used[0] - cores, 0.0), max(used[1] - memory, 0.0)
        if target in self.measured:
            used = self.measured[target]
            self.measured[target] = used[0] + cores, used[1] + memory

    def measure(self, nodes: Mapping[str, Amount], guests: Mapping[str, Amount]) -> None:
        """Take new measurements."""
        self.measured, self.demands = dict(nodes), guests

    def used(self, mode: str) -> Mapping[str, Amount]:
        return self.claimed if mode == "static" else self.measured

    def weights(self, mode: str) -> Mapping[str, Amount]:
        """What each guest takes along when the balancer moves it."""
        return self.sizes if mode == "static" else self.demands

    def expected(self, mode: str, nodes: Sequence[str]) -> list[Amount]:
        """What the nodes count as using when one of them is chosen for a guest."""
        if mode == "static":
            return [self.claimed[node] for node in nodes]
        pairs = [(self.measured[node], self.starting[node]) for node in nodes]
        return [(used[0] + coming[0], used[1] + coming[1]) for used, coming in pairs]

    def _claim(self, book: dict[str, Amount], sid: str, node: str, sign: int) -> None:
        if sid in self.sizes:
            cores, memory = claim_of(self.sizes[sid], self.capacity.get(node, NOTHING))
            used = book[node]
            book[node] = used[0] + sign * cores, used[1] + sign * memory
