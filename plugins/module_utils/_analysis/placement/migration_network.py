"""A migration's target needs exactly one address in the datacenter's migration network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_interface, ip_network

from ..._model.cluster import Cluster, Row
from ..._model.config import is_true
from ..._model.phrases import listing
from .needs import migration_network


class MigrationNetwork:
    def __init__(self, cluster: Cluster) -> None:
        self.cidr = migration_network(cluster)
        self.addresses: dict[str, list[str]] = {}  # by node, of those whose interfaces were read
        with suppress(ValueError):  # Proxmox stores only a valid one
            network = ip_network(self.cidr or "", strict=False)
            self.addresses = {
                name: sorted({str(one) for one in _addresses(node.network) if one in network})
                for name, node in sorted(cluster.nodes.items())
                if node.network is not None and not node.network_pending
            }
        # The API does not list what a routing daemon or an SDN fabric sets up, as in a full mesh.
        self.listed = any(self.addresses.values())

    def is_known(self, node: str) -> bool:
        return self.cidr is None or (self.listed and node in self.addresses)

    def fault(self, node: str) -> str | None:
        found = self.addresses.get(node)
        if not self.listed or found is None or len(found) == 1:
            return None
        what = f"{len(found)} addresses ({listing(found)})" if found else "no address"
        return f"{node} has {what} in the migration network {self.cidr}"


def _addresses(rows: Sequence[Row]) -> Iterator[IPv4Address | IPv6Address]:
    # Proxmox leaves `active` out for an interface that is down; a snapshot may have it nowhere.
    says_who_is_up = any(is_true(row.get("active")) for row in rows)
    for row in rows:
        if is_true(row.get("active", not says_who_is_up)):
            for key in ("cidr", "cidr6", "address", "address6"):
                with suppress(ValueError):
                    yield ip_interface(str(row.get(key))).ip
