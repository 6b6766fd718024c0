"""Does corosync have its own network?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ...._model.addresses import corosync_links
from ...._model.cluster import Cluster
from ...._model.phrases import count, listing
from ..finding import Finding, Severity, unknown
from .link_traffic import Links, guest_bridges, trace

_DEFAULT_PRIORITY = 1
_OWN_LINK = (
    "Give corosync a network card and switch port of its own (1 Gbit/s is plenty), and keep the"
    " present link as a spare. Disarm HA while you edit corosync.conf."
)
_PREFER_CLEAR_LINK = (
    "In corosync.conf, use `link_mode: passive` and give a link that is not shared the highest"
    " `knet_link_priority`. Disarm HA while you edit the file."
)


def corosync_findings(cluster: Cluster) -> Iterator[Finding]:
    if len(cluster.nodes) < 2:
        return
    nodes = {name: node for name, node in sorted(cluster.nodes.items()) if corosync_links(node)}
    if unread := sorted(cluster.nodes.keys() - nodes.keys()):
        for name in ("corosync-shared-link", "corosync-single-link"):
            yield unknown(name, f"The corosync links of {listing(unread)} were not read.", unread)
    bridges = guest_bridges(cluster)
    traced = {name: trace(cluster, node, bridges) for name, node in nodes.items()}
    if single := [name for name, links in traced.items() if len(links) == 1]:
        yield _single(single, "1 link", {"links": 1})
    if doubled := [name for name, links in traced.items() if _on_one_card(links)]:
        yield _single(doubled, "all its links on 1 network card", {"cards": 1})
    every = {n: one for n, one in traced.items() if all(link.shared_with for link in one.values())}
    rest = {name: links for name, links in traced.items() if name not in every}
    used = {name: links for name, links in rest.items() if _shared_in_use(cluster, links)}
    if every:
        yield _shared(cluster, "blocker", "Every corosync link", every, _OWN_LINK)
    if used:
        yield _shared(cluster, "warning", "A corosync link in use", used, _PREFER_CLEAR_LINK)
    if doubts := {name: why for name, links in rest.items() if (why := _doubts(cluster, links))}:
        yield _untraced(doubts)


def _by_preference(cluster: Cluster, links: Links) -> list[int]:
    """The highest priority first, whatever the API's help says, and then the lowest number."""
    settings = (cluster.totem or {}).get("interface", {})

    def priority(number: int) -> int:
        given = str(settings.get(str(number), {}).get("knet_link_priority", ""))
        return int(given) if given.isdecimal() else _DEFAULT_PRIORITY

    return sorted(links, key=lambda number: (-priority(number), number))


def _mode(cluster: Cluster) -> str | None:
    """Corosync's default for a snapshot that does not say, and None if Proxmox refused to."""
    if cluster.totem is None and "corosync settings" in cluster.unread:
        return None
    return str((cluster.totem or {}).get("link_mode", "passive"))


def _shared_in_use(cluster: Cluster, links: Links) -> bool:
    """In mode `rr` the links take turns. In `active` each carries all: one clear link will do."""
    in_use = {"passive": _by_preference(cluster, links)[:1], "rr": list(links)}
    return any(links[number].shared_with for number in in_use.get(_mode(cluster) or "", ()))


def _doubts(cluster: Cluster, links: Links) -> list[str]:
    """Only what the answer depends on."""
    mode = _mode(cluster)
    ranked = [links[number] for number in _by_preference(cluster, links)]
    unshared = [link.untraced for link in ranked if not link.shared_with]
    if mode == "passive":
        return unshared[0]
    if mode == "active":
        return min(unshared, key=len)
    untraced = [what for whats in unshared for what in whats]
    if mode is None and len(unshared) < len(links):
        untraced.append("which link is in use")
    return untraced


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


def _shared(
    cluster: Cluster, severity: Severity, which: str, nodes: Mapping[str, Links], remedy: str
) -> Finding:
    told = dict.fromkeys(
        f"link {number} shares {listing(sorted(link.cards) or ['its subnet'])}"
        f" with {listing(link.shared_with)}"
        for links in nodes.values()
        for number, link in links.items()
        if link.shared_with
    )
    pending = [name for name in nodes if cluster.nodes[name].network_pending]
    caveat = f" This includes the pending network changes of {listing(pending)}." if pending else ""
    return Finding(
        "corosync-shared-link",
        severity,
        tuple(nodes),
        f"{which} shares its network card on {listing(nodes)}: {'; '.join(list(told)[:4])}. A burst"
        " of traffic, such as a migration, can delay corosync until nodes fence themselves."
        f"{caveat}",
        remedy,
        {
            name: {
                f"link{number}": {"cards": sorted(link.cards), "shared_with": link.shared_with}
                for number, link in links.items()
            }
            for name, links in nodes.items()
        },
    )


def _untraced(doubts: Mapping[str, Sequence[str]]) -> Finding:
    untraced = dict.fromkeys(what for whats in doubts.values() for what in whats)
    return Finding(
        "corosync-shared-link",
        "unknown",
        tuple(doubts),
        f"On {count(len(doubts), 'node')} it is unknown whether corosync has a network card of"
        f" its own. Not traced: {listing(untraced)}.",
        "Apply or revert pending network changes, add host names to /etc/hosts, and audit again."
        " Or compare corosync.conf with `ip route get ADDRESS` on the node, then accept this"
        " finding.",
    )
