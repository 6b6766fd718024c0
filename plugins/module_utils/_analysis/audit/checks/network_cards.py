"""Which network cards of a node carry an address or a bridge, through bridges, bonds and VLANs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ...._model.addresses import Address, parse_address, routes_in
from ...._model.cluster import Row
from ...._model.snapshot import split_list
from ...placement.facilities import BRIDGE_TYPES

Cards = frozenset[str]

_GATEWAYS = {4: "gateway", 6: "gateway6"}
_LOWER_KEYS = ("bridge_ports", "slaves", "bond_slaves", "vlan-raw-device", "ovs_ports", "ovs_bonds")


class Wiring:
    def __init__(self, network: Sequence[Row]) -> None:
        self._rows = {str(row.get("iface")): row for row in network}
        self.addresses = [
            (name, address) for name, row in self._rows.items() for address in _addresses(row)
        ]
        self.bridges = [name for name, row in self._rows.items() if row.get("type") in BRIDGE_TYPES]
        # A card may be named one way in a bridge and another in a VLAN, and be listed under both.
        self._usual: dict[str, str] = {}
        for name, row in sorted(self._rows.items()):
            usual = self._usual.get(name, name)
            self._usual |= dict.fromkeys(split_list(row.get("altnames")), usual)

    def cards(self, *ifaces: str) -> Cards:
        found, seen, waiting = set(), set(), list(ifaces)
        while waiting:
            name = waiting.pop()
            if name not in seen:
                seen.add(name)
                lower = self._lower(name)
                waiting += lower
                if not lower and self._rows.get(name, {}).get("type") != "OVSIntPort":
                    found.add(self._usual.get(name, name))
        return frozenset(found)

    def holding(self, address: Address) -> list[str]:
        """The interfaces with this address, or else in its subnet. A mesh has several."""
        exact = [name for name, own in self.addresses if own.ip == address.ip]
        within = [name for name, own in self.addresses if own.ip in address.network]
        if address.network.num_addresses > 1 and within:
            return within
        return exact or _narrowest(self.addresses, address)

    def toward(self, address: Address) -> list[str]:
        """The interfaces by which the node reaches it."""
        routes = [(name, one) for name, row in self._rows.items() for one in routes_in(row)]
        direct = _narrowest([*self.addresses, *routes], address)
        return direct or self.default_route(address.version)

    def default_route(self, *versions: int) -> list[str]:
        """The interface with the gateway, or the only one with an address."""
        keys = [_GATEWAYS[version] for version in versions]
        routed = {name for name, row in self._rows.items() if any(map(row.get, keys))}
        candidates = routed or {name for name, _address in self.addresses}
        return list(candidates) if len(candidates) == 1 else []

    def _lower(self, name: str) -> list[str]:
        row = self._rows.get(name, {})
        if row.get("type") == "OVSIntPort":
            return split_list(row.get("ovs_bridge"))
        lower = [item for key in _LOWER_KEYS for item in split_list(row.get(key)) if item != "none"]
        parent = name.rpartition(".")[0] or name.rpartition(":")[0]  # eno1.50, or the alias eno1:0
        return lower or ([parent] if parent else [])


def _narrowest(subnets: Iterable[tuple[str, Address]], address: Address) -> list[str]:
    sizes = [
        (one.network.num_addresses, name) for name, one in subnets if address.ip in one.network
    ]
    return [name for size, name in sizes if size == min(sizes)[0]]


def _addresses(row: Row) -> Iterator[Address]:
    for suffix in ("", "6"):
        address, mask = row.get(f"address{suffix}"), row.get(f"netmask{suffix}")
        text = row.get(f"cidr{suffix}") or (f"{address}/{mask}" if mask else address)
        if text and (parsed := parse_address(text)):
            yield parsed
