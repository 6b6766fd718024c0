"""Addresses and host names, as the configuration of corosync, storage and Ceph spells them."""

from __future__ import annotations

import re
from contextlib import suppress
from ipaddress import IPv4Interface, IPv6Interface, ip_interface

from .cluster import Cluster, Node, Row
from .snapshot_fields import split_list

Address = IPv4Interface | IPv6Interface

_LINK = re.compile(r"ring(\d)_addr|link(\d)")
_LINK_ADDRESS = re.compile(r"(?:^|,)(?:address=)?([^,=]+)(?=,|$)")
CONTROLLER = ("localhost", "127.0.0.1", "::1")  # what Ansible calls its own machine
_ADDRESS = re.compile(
    r"\d+(?:\.\d+){3}(?:/\d+)?|(?<![\w.:])[\da-f]*(?::[\da-f]*){2,}(?:/\d+)?(?![\w.:])", re.I
)
_ROUTE = re.compile(r"\s*(?:post-)?up\s.*?\bip\s+(?:-[46]\s+)?r\w*\s+(?:add|replace)\s+(\S+)")


def parse_address(text: object) -> Address | None:
    """With or without a prefix or port. None for a host name."""
    given = str(text).strip()
    bare = given[1:].partition("]")[0] if given.startswith("[") else given.partition(":")[0]
    for candidate in (given, bare):
        with suppress(ValueError):
            return ip_interface(candidate)
    return None


def addresses_in(text: object) -> list[str]:
    """Those of a list such as Ceph's `[v2:192.0.2.1:3300/0,v1:[2001:db8::1]:6789/0]`."""
    found = _ADDRESS.findall(str(text or ""))
    return [one for one in found if (parsed := parse_address(one)) and not parsed.ip.is_unspecified]


def host_name(text: str) -> str:
    """Without a port, and spelled one way."""
    return text.strip().partition(":")[0].rstrip(".").lower()


def routes_in(interface: Row) -> list[Address]:
    """The networks to which an interface's own commands add a route."""
    lines = [*interface.get("options", ()), *interface.get("options6", ())]
    matches = (_ROUTE.match(str(line)) for line in lines)
    return [network for match in matches if match and (network := parse_address(match[1]))]


def corosync_links(node: Node) -> dict[int, str]:
    """The address or host name of each link, by its number."""
    links = {}
    for key, value in (node.corosync or {}).items():
        if (link := _LINK.fullmatch(key)) and (address := _LINK_ADDRESS.search(str(value or ""))):
            links[int(link[1] or link[2])] = address[1].strip()
    return dict(sorted(links.items()))


def storage_servers(storage: Row) -> list[str]:
    return [one for key in ("server", "portal", "monhost") for one in split_list(storage.get(key))]


def host_names(cluster: Cluster) -> set[str]:
    """The corosync links and storage servers that are given by name."""
    links = [one for node in cluster.nodes.values() for one in corosync_links(node).values()]
    servers = [one for row in cluster.storage or () for one in storage_servers(row)]
    return {host_name(one) for one in (*links, *servers) if parse_address(one) is None}
