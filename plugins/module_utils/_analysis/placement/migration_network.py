"""A migration's target needs exactly one address in the datacenter's migration network."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_interface, ip_network

from ..._model.cluster import Cluster, Row
from ..._model.config import is_true
from ..._model.phrases import listing
from ..._model.snapshot_fields import split_list
from ..._policy.document import Acceptance
from .facilities import BRIDGE_TYPES
from .needs import migration_network

_PORT_KEYS = ("bridge_ports", "slaves", "vlan-raw-device", "ovs_ports", "ovs_bonds")
_ADDRESS_KEYS = ("cidr", "cidr6", "address", "address6")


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
        self._may_be_mesh = all(
            _has_bare_link(cluster.nodes[name].network or ()) for name in self.addresses
        )

    def is_known(self, node: str) -> bool:
        return self.cidr is None or (self.listed and node in self.addresses)

    def fault(self, node: str) -> str | None:
        found = self.addresses.get(node)
        if not self.listed or found is None or len(found) == 1:
            return None
        what = f"{len(found)} addresses ({listing(found)})" if found else "no address"
        return f"{node} has {what} in the migration network {self.cidr}"

    def why_nothing_migrates(
        self, accepted: Iterable[Acceptance], back_to: str | None = None
    ) -> str | None:
        """Likely, but not certain. So it stops a plan, and is no ground for a shutdown."""
        if any(one.finding == "migration-network" for one in accepted):
            return None
        if back_to and (fault := self.fault(back_to)):
            return (
                f"it could not come back, as {fault} (if your tasks repair that, `accept` the"
                " finding migration-network in the policy)"
            )
        if self.listed or self._may_be_mesh:
            return None
        return (
            f"no node lists an address in the migration network {self.cidr} (if they have one,"
            " `accept` the finding migration-network in the policy)"
        )


def _has_bare_link(rows: Sequence[Row]) -> bool:
    """A card that is up, without an address and in no bridge or bond, as a routed mesh has."""
    used = {port for row in rows for key in _PORT_KEYS for port in split_list(row.get(key))}
    used |= {str(row.get("iface")).rpartition(".")[0] for row in rows}
    return any(
        is_true(row.get("active"))
        and row.get("type") not in BRIDGE_TYPES
        and not any(map(row.get, _ADDRESS_KEYS))
        and used.isdisjoint([row.get("iface"), *split_list(row.get("altnames"))])
        for row in rows
    )


def _addresses(rows: Sequence[Row]) -> Iterator[IPv4Address | IPv6Address]:
    # Proxmox leaves `active` out for an interface that is down; a snapshot may have it nowhere.
    says_who_is_up = any(is_true(row.get("active")) for row in rows)
    for row in rows:
        if is_true(row.get("active", not says_who_is_up)):
            for key in _ADDRESS_KEYS:
                with suppress(ValueError):
                    yield ip_interface(str(row.get(key))).ip
