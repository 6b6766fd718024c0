"""What one line of a guest's configuration means for where the guest can go."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..._model.cluster import Cluster, Guest, Row
from ..._model.phrases import listing
from .devices import Devices
from .facilities import Facilities
from .migration_network import MigrationNetwork
from .processors import Processors
from .reason import Code, Way


@dataclass(frozen=True, slots=True)
class Limit:
    code: Code
    text: str
    blocks: bool = False  # the guest cannot be moved while it runs
    starts_on: frozenset[str] | None = None  # None: anywhere
    moves_to: frozenset[str] | None = None
    live_only: bool = False  # `blocks` and `moves_to` do not hold for a move by restart
    copied_bytes: int | None = None  # None unless a move copies a disk; 0 if its size is not stated
    unknown: bool = False
    sure_on: frozenset[str] | None = None  # with `unknown`: elsewhere its start is in real doubt
    storage: str | None = None  # the one that is not active
    risky: bool = False  # worth a warning, though no move is refused for it

    @property
    def binds(self) -> bool:
        """Whether it refuses any node at all."""
        return self.blocks or self.starts_on is not None or self.moves_to is not None

    def refuses(self, node: str, way: Way) -> bool:
        cannot_start = self.starts_on is not None and node not in self.starts_on
        if way in ("cold", "new"):
            return cannot_start
        barred = self.blocks or (self.moves_to is not None and node not in self.moves_to)
        if way == "live":
            return barred
        disk_comes_along = self.code in ("local-disk", "replica")
        return (barred and not self.live_only) or (cannot_start and not disk_comes_along)

    def leaves_open(self, node: str, way: Way) -> bool:
        return (
            self.unknown
            and (way == "live" or not self.live_only)
            and node not in (self.sure_on or ())
        )


class Offers:
    """All that the nodes offer to guests, worked out once for a cluster."""

    def __init__(self, cluster: Cluster) -> None:
        self.facilities = Facilities(cluster)
        self.processors = Processors(cluster)
        self.devices = Devices(cluster)
        self.migration_network = MigrationNetwork(cluster)
        self.under_ha = cluster.ha_guests() if cluster.replication else set()
        self.by_cpu: dict[tuple[object, ...], tuple[Limit, ...]] = {}  # most VMs share a few types


@dataclass(slots=True)
class Line:
    guest: Guest
    key: str
    value: object
    offers: Offers
    exists: bool  # a guest that is yet to be created proves nothing about its node

    @property
    def config(self) -> Row:
        return self.guest.config or {}

    @property
    def here(self) -> frozenset[str]:
        return frozenset([self.guest.node])

    def tied_to_host(self, what: str) -> Limit:
        return Limit("device", f"{self.key} {what}", blocks=True, starts_on=self.here)

    def not_live(self, what: str, code: Code = "device") -> Limit:
        return Limit(code, f"{self.key} {what}", blocks=True, live_only=True)

    def unknown(self, code: Code, what: str, *, live_only: bool = False) -> Limit:
        return Limit(code, f"{self.key} {what}", unknown=True, live_only=live_only)

    def in_doubt(self, code: Code, what: str) -> Limit:
        sure_on = self.here if self.exists else frozenset()
        return Limit(code, f"{self.key} {what}", unknown=True, sure_on=sure_on)

    def needs(
        self,
        code: Code,
        what: str,
        nodes: frozenset[str],
        *,
        to_start: bool = True,
        to_move: bool = True,
    ) -> Iterator[Limit]:
        if nodes != self.offers.facilities.everywhere:
            place = f"only on {listing(sorted(nodes))}" if nodes else "on no node"
            nodes = nodes or (self.here if self.exists else nodes)
            yield Limit(
                code,
                f"{self.key} needs {what}, which exists {place}",
                starts_on=nodes if to_start else None,
                moves_to=nodes if to_move else None,
            )
