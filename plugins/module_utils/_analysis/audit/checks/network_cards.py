"""Which network cards of a node carry an address or a bridge, through bridges, bonds and VLANs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from ipaddress import IPv4Interface, IPv6Interface, ip_interface

from ...._model.cluster import Row
from ...._model.snapshot import split_list
from ...placement.facilities import BRIDGE_TYPES

Address = IPv4Interface | IPv6Interface
Cards = frozenset[str]

_LOWER_KEYS = ("bridge_ports", "slaves", "bond_slaves", "vlan-raw-device", "ovs_ports", "ovs_bonds")


def parse_address(text: object) -> Address | None:
    """With or without a prefix or port. None for a host name."""
    given = str(text).strip()
    bare = given[1:].partition("]")[0] if given.startswith("[") else given.partition(":")[0]
    for candidate in (given, bare):
        with suppress(ValueError):
            return ip_interface(candidate)
    return None


class Wiring:
    def __init__(self, network: Sequence[Row]) -> None:
        self._rows = {str(row.get("iface")): row for row in network}
        self.addresses = [
            (name, address) for name, row in self._rows.items() for address in _addresses(row)
        ]
        self.bridges = [name for name, row in self._rows.items() if row.get("type") in BRIDGE_TYPES]

    def cards(self, iface: str) -> Cards:
        found, seen, waiting = set(), set(), [iface]
        while waiting:
            name = waiting.pop()
            if name not in seen:
                seen.add(name)
                lower = self._lower(name)
                waiting += lower
                if not lower and self._rows.get(name, {}).get("type") != "OVSIntPort":
                    found.add(name)
        return frozenset(found)

    def holding(self, address: Address) -> str | None:
        """The interface with this address, or else one in its subnet."""
        exact = (name for name, own in self.addresses if own.ip == address.ip)
        near = (name for name, own in self.addresses if own.network.overlaps(address.network))
        return next(exact, None) or next(near, None)

    @property
    def default_route(self) -> str | None:
        """The interface with the gateway, or the only one with an address."""
        routed = [n for n, row in self._rows.items() if row.get("gateway") or row.get("gateway6")]
        candidates = set(routed or (name for name, _address in self.addresses))
        return candidates.pop() if len(candidates) == 1 else None

    def _lower(self, name: str) -> list[str]:
        row = self._rows.get(name, {})
        if row.get("type") == "OVSIntPort":
            return split_list(row.get("ovs_bridge"))
        lower = [item for key in _LOWER_KEYS for item in split_list(row.get(key)) if item != "none"]
        parent = name.rpartition(".")[0] or name.rpartition(":")[0]  # eno1.50, or the alias eno1:0
        return lower or ([parent] if parent else [])


def _addresses(row: Row) -> Iterator[Address]:
    for suffix in ("", "6"):
        address, mask = row.get(f"address{suffix}"), row.get(f"netmask{suffix}")
        text = row.get(f"cidr{suffix}") or (f"{address}/{mask}" if mask else address)
        if text and (parsed := parse_address(text)):
            yield parsed
