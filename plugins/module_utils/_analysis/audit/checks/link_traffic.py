"""What else runs over the network cards of a node's corosync links."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...._model.addresses import (
    Address,
    corosync_links,
    host_name,
    parse_address,
    storage_servers,
)
from ...._model.cluster import Cluster, Node, Row
from ...._model.config import is_true
from ...._model.snapshot import split_list
from ...placement.facilities import NETWORK_STORAGE, properties
from .network_cards import Cards, Wiring

# What is sent, and by which interfaces: none where that cannot be told.
_Traffic = tuple[str, Sequence[str]]


@dataclass
class Link:
    cards: Cards = frozenset()
    shared_with: list[str] = field(default_factory=list)
    untraced: list[str] = field(default_factory=list)


Links = Mapping[int, Link]


def guest_bridges(cluster: Cluster) -> set[str | None]:
    """Those of any guest, since guests move. None stands for a guest that was not read."""
    guests = [guest for guest in cluster.guests.values() if not guest.template]
    nets = {
        str(value).partition("bridge=")[2].partition(",")[0]
        for guest in guests
        for key, value in (guest.config or {}).items()
        if key.startswith("net")
    }
    unread: set[str | None] = {None for guest in guests if guest.config is None}
    return unread.union(filter(None, nets))


def trace(cluster: Cluster, node: Node, bridges: set[str | None]) -> Links:
    addresses = {n: _link_address(cluster, node, text) for n, text in corosync_links(node).items()}
    if node.network is None:
        return {
            number: _by_address(cluster, node, address, "the node's interfaces")
            for number, address in addresses.items()
        }
    wiring = Wiring(node.network)
    traffic = [*_transfers(cluster, node, wiring), *_storage(cluster, node, wiring)]
    traffic += [(f"guests on {name}", [name]) for name in wiring.bridges if name in bridges]
    # An SDN vnet, or a guest that was not read, may sit on any bridge.
    elsewhere = bridges - {name for one in cluster.nodes.values() for name in _interfaces_of(one)}
    links = {}
    for number, address in addresses.items():
        ifaces = wiring.holding(address) if address else []
        if not ifaces:
            links[number] = _by_address(cluster, node, address, f"the address of link {number}")
            continue
        cards = wiring.cards(*ifaces)
        shared = [what for what, via in traffic if cards & wiring.cards(*via)]
        untraced = [what for what, via in traffic if not via]
        if elsewhere and cards & wiring.cards(*wiring.bridges):
            untraced.append("guests")
        if node.network_pending:
            untraced.append("the running network, as the API shows only the pending one")
        links[number] = Link(cards, list(dict.fromkeys(shared)), untraced)
    return links


def _link_address(cluster: Cluster, node: Node, text: str) -> Address | None:
    """A link's name means the same on every node, so another node's /etc/hosts will do."""
    found = _resolve(text, [node, *cluster.nodes.values()])
    if not found and host_name(text) == node.name.lower():
        return _own_address(node)
    ipv6_first = str((cluster.totem or {}).get("ip_version")).startswith("ipv6")
    return min(found, key=lambda one: (one.version == 6) != ipv6_first, default=None)


def _resolve(text: str, nodes: Iterable[Node]) -> list[Address]:
    listed = ((node.hosts or {}).get(host_name(text)) for node in nodes)
    return _parsed([text]) or _parsed(next(filter(None, listed), ()))


def _parsed(texts: Iterable[object]) -> list[Address]:
    return [address for address in map(parse_address, texts) if address]


def _by_address(cluster: Cluster, node: Node, address: Address | None, untraced: str) -> Link:
    """Without the wiring, an address can prove that a link is shared, but not that it is clear."""
    own = None if cluster.options is None else _own_address(node)
    networks = {
        what: [own] if network is None else [parse_address(network)]
        for what, network in _transfer_networks(cluster, node).items()
    }
    for role in ("public", "cluster"):
        networks[f"Ceph's {role} network"] = [*_ceph_addresses(cluster, node, role)]
    shared = [
        what
        for what, found in networks.items()
        if address and any(one and address.ip in one.network for one in found)
    ]
    return Link(shared_with=shared) if shared else Link(untraced=[untraced])


def _own_address(node: Node) -> Address | None:
    return parse_address(node.ip or (node.corosync or {}).get("pve_addr"))


def _interfaces_of(node: Node) -> Sequence[str]:
    return [str(row.get("iface")) for row in node.network or () if row.get("type") != "vnet"]


def _transfer_networks(cluster: Cluster, node: Node) -> dict[str, str | None]:
    """None stands for the node's own address."""
    options = cluster.options or {}
    networks = {"migration": properties(options.get("migration"), "type").get("network")}
    if any(_replicates(cluster, job, node) for job in cluster.replication or ()):
        # Migration's setting applies only while replication has none at all.
        setting = options.get("replication") or options.get("migration")
        networks["replication"] = properties(setting, "type").get("network")
    return networks


def _replicates(cluster: Cluster, job: Row, node: Node) -> bool:
    vmid = str(job.get("guest") or job.get("id")).partition("-")[0]
    guest = cluster.guests.get(f"vm:{vmid}") or cluster.guests.get(f"ct:{vmid}")
    ends = (job.get("source"), job.get("target"), guest and guest.node)
    return node.name in ends and not is_true(job.get("disable")) and not job.get("remove_job")


def _transfers(cluster: Cluster, node: Node, wiring: Wiring) -> Iterator[_Traffic]:
    if cluster.replication is None and (cluster.options or {}).get("replication"):
        yield "replication", []
    for what, network in _transfer_networks(cluster, node).items():
        address = _own_address(node) if network is None else parse_address(network)
        if cluster.options is None and len(wiring.addresses) > 1:
            yield what, []
        elif address:
            yield what, wiring.holding(address)
        else:
            yield what, wiring.default_route(4, 6) if network is None else []


def _storage(cluster: Cluster, node: Node, wiring: Wiring) -> Iterator[_Traffic]:
    if cluster.storage is None:
        yield "storage", []
    public = _ceph_public(cluster, node, wiring)
    for row in cluster.storage or ():
        here = node.name in (split_list(row.get("nodes")) or [node.name])
        if here and row.get("type") in NETWORK_STORAGE and not is_true(row.get("disable")):
            what, servers = f"the storage {row.get('storage')}", storage_servers(row)
            if not servers:
                yield what, public if row.get("type") in ("rbd", "cephfs") else []
            for server in servers:
                yield (
                    what,
                    [name for one in _resolve(server, [node]) for name in wiring.toward(one)],
                )
    osds = (cluster.ceph_networks or {}).get("osds")
    if _ceph_addresses(cluster, node, "public"):
        yield "Ceph's public network", public
    backend = _ceph_addresses(cluster, node, "cluster")
    held = [name for address in backend for name in wiring.holding(address)]
    # Only OSDs use it. One that is there must have an address in it.
    if backend and (held if osds is None else node.name in osds):
        yield "Ceph's cluster network", held


def _ceph_public(cluster: Cluster, node: Node, wiring: Wiring) -> list[str]:
    addresses = _ceph_addresses(cluster, node, "public")
    held = [name for address in addresses for name in wiring.holding(address)]
    osds = (cluster.ceph_networks or {}).get("osds")
    if held or osds is None or node.name in osds:
        return held  # an OSD's address may be on an interface that the API does not list
    return [name for address in addresses for name in wiring.toward(address)]


def _ceph_addresses(cluster: Cluster, node: Node, role: str) -> list[Address]:
    """Where the node's OSDs listen, and each configured network that none of them listens in."""
    ceph = cluster.ceph_networks or {}
    bound = _parsed(ceph.get("osds", {}).get(node.name, {}).get(role, ()))
    configured = _parsed(ceph.get(role, ()))
    return bound + [net for net in configured if not any(one.ip in net.network for one in bound)]
