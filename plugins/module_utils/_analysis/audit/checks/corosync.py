"""Has corosync a network of its own?"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...._model.cluster import Cluster, Node, Row
from ...._model.config import is_true
from ...._model.phrases import count, listing
from ...._model.snapshot import split_list
from ...placement.facilities import NETWORK_STORAGE, properties
from ..finding import Finding, Severity, unknown
from .network_cards import Address, Cards, Wiring, parse_address

_RING = re.compile(r"(?:ring(\d)_addr|link(\d))")
_OWN_LINK = (
    "Give corosync a network card and switch port of its own as link 0 (1 Gbit/s is plenty), and"
    " keep the present link as the second. Disarm HA while you edit corosync.conf."
)


@dataclass
class _Link:
    cards: Cards = frozenset()
    shared_with: list[str] = field(default_factory=list)
    untraced: list[str] = field(default_factory=list)


Links = Mapping[int, _Link]


def corosync_findings(cluster: Cluster) -> Iterator[Finding]:
    if len(cluster.nodes) < 2:
        return
    nodes = {name: node for name, node in sorted(cluster.nodes.items()) if _rings(node)}
    if unread := sorted(cluster.nodes.keys() - nodes.keys()):
        for name in ("corosync-shared-link", "corosync-single-link"):
            yield unknown(name, f"The corosync links of {listing(unread)} were not read.", unread)
    bridges = _guest_bridges(cluster)
    traced = {name: _trace(cluster, node, bridges) for name, node in nodes.items()}
    if single := [name for name, links in traced.items() if len(links) == 1]:
        yield _single(single, "1 link", {"links": 1})
    if doubled := [name for name, links in traced.items() if _on_one_card(links)]:
        yield _single(doubled, "all its links on 1 network card", {"cards": 1})
    every = {n: one for n, one in traced.items() if all(link.shared_with for link in one.values())}
    first = {n: one for n, one in traced.items() if n not in every and one[min(one)].shared_with}
    if every:
        yield _shared("blocker", "Every corosync link", every)
    if first:
        yield _shared("warning", "The first corosync link, which is the one in use,", first)
    yield from _doubts({name: links for name, links in traced.items() if name not in every})


def _on_one_card(links: Links) -> bool:
    cards = [link.cards for link in links.values()]
    return len(cards) > 1 and all(cards) and len(frozenset().union(*cards)) == 1


def _single(nodes: Sequence[str], what: str, data: Mapping[str, int]) -> Finding:
    return Finding(
        "corosync-single-link",
        "warning",
        tuple(nodes),
        f"Corosync has {what} on {listing(nodes)}. If it fails for 60 s, every node with an HA"
        " guest that is cut off resets itself.",
        "Add a link on another network card and switch. Disarm HA while you do.",
        data,
    )


def _shared(severity: Severity, which: str, nodes: Mapping[str, Links]) -> Finding:
    told = dict.fromkeys(
        f"link {number} shares {listing(sorted(link.cards) or ['its subnet'])}"
        f" with {listing(link.shared_with)}"
        for links in nodes.values()
        for number, link in links.items()
        if link.shared_with
    )
    return Finding(
        "corosync-shared-link",
        severity,
        tuple(nodes),
        f"{which} shares its network card on {listing(nodes)}: {'; '.join(list(told)[:4])}. A burst"
        " of traffic, such as a migration, can delay corosync until nodes fence themselves.",
        _OWN_LINK,
        {
            name: {
                f"link{number}": {"cards": sorted(link.cards), "shared_with": link.shared_with}
                for number, link in links.items()
            }
            for name, links in nodes.items()
        },
    )


def _doubts(nodes: Mapping[str, Links]) -> Iterator[Finding]:
    """Only where the answer hangs on them: a first link that is clear settles it."""
    doubts = {}
    for name, links in nodes.items():
        unshared = [link for link in links.values() if not link.shared_with]
        if unshared[0].untraced:
            doubts[name] = unshared[0].untraced
    if doubts:
        untraced = dict.fromkeys(what for whats in doubts.values() for what in whats)
        yield Finding(
            "corosync-shared-link",
            "unknown",
            tuple(doubts),
            f"On {count(len(doubts), 'node')} it is unknown whether corosync has a network card of"
            f" its own. Not traced: {listing(untraced)}.",
            "The API shows neither where a host name leads nor Ceph's networks. Compare"
            " corosync.conf with ceph.conf and /etc/network/interfaces, then accept this finding.",
        )


def _rings(node: Node) -> dict[int, str]:
    matches = ((_RING.fullmatch(key), value) for key, value in (node.corosync or {}).items())
    found = {int(m[1] or m[2]): properties(value, "address") for m, value in matches if m and value}
    return {number: found[number].get("address", "") for number in sorted(found)}


def _guest_bridges(cluster: Cluster) -> set[str | None]:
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


def _trace(cluster: Cluster, node: Node, bridges: set[str | None]) -> Links:
    if node.network is None:
        return {
            number: _by_address(cluster, node, text, "the node's interfaces")
            for number, text in _rings(node).items()
        }
    wiring = Wiring(node.network)
    own = _own_address(node)
    main = wiring.holding(own) if own else wiring.default_route
    carriers = [("migration", _migration(cluster, wiring, main)), *_storage(cluster, node, wiring)]
    carriers += [(f"guests on {name}", name) for name in wiring.bridges if name in bridges]
    # An SDN vnet, or a guest that was not read, may sit on any bridge.
    elsewhere = bridges - {name for one in cluster.nodes.values() for name in _bridges_of(one)}
    links = {}
    for number, text in _rings(node).items():
        address = parse_address(text)
        named_node = text.partition(".")[0] == node.name
        iface = wiring.holding(address) if address else main if named_node else None
        if iface is None:
            links[number] = _by_address(cluster, node, text, f"the address of link {number}")
            continue
        cards = wiring.cards(iface)
        shared = [what for what, via in carriers if via and cards & wiring.cards(via)]
        untraced = [what for what, via in carriers if via is None]
        if elsewhere and any(cards & wiring.cards(name) for name in wiring.bridges):
            untraced.append("guests")
        links[number] = _Link(cards, list(dict.fromkeys(shared)), untraced)
    return links


def _by_address(cluster: Cluster, node: Node, text: str, untraced: str) -> _Link:
    """Without the wiring, an address can prove that a link is shared, but not that it is clear."""
    address, network = parse_address(text), _migration_network(cluster)
    if network is not None:
        migration = parse_address(network)
    else:
        migration = None if cluster.options is None else _own_address(node)
    if address and migration and address.ip in migration.network:
        return _Link(shared_with=["migration"])
    return _Link(untraced=[untraced])


def _own_address(node: Node) -> Address | None:
    return parse_address(node.ip or (node.corosync or {}).get("pve_addr"))


def _migration_network(cluster: Cluster) -> str | None:
    return properties((cluster.options or {}).get("migration"), "type").get("network")


def _bridges_of(node: Node) -> Sequence[str]:
    return [str(row.get("iface")) for row in node.network or () if row.get("type") != "vnet"]


def _migration(cluster: Cluster, wiring: Wiring, main: str | None) -> str | None:
    network = _migration_network(cluster)
    if network is None:
        return None if cluster.options is None and len(wiring.addresses) > 1 else main
    address = parse_address(network)
    return wiring.holding(address) if address else None


def _storage(cluster: Cluster, node: Node, wiring: Wiring) -> Iterator[tuple[str, str | None]]:
    if cluster.storage is None:
        yield "storage", None
    for row in cluster.storage or ():
        here = node.name in (split_list(row.get("nodes")) or [node.name])
        if here and row.get("type") in NETWORK_STORAGE and not is_true(row.get("disable")):
            for address in map(parse_address, _servers(row) or [""]):
                iface = (wiring.holding(address) or wiring.default_route) if address else None
                yield f"the storage {row.get('storage')}", iface


def _servers(row: Row) -> list[str]:
    return [one for key in ("server", "portal", "monhost") for one in split_list(row.get(key))]
