"""Which networks corosync, storage and Ceph use.

The interfaces file, /etc/hosts and ceph.conf also hold free text, other machines' names and
keys. Only addresses and wiring are kept.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from .._model.addresses import addresses_in, host_name, parse_address, routes_in
from .._model.cluster import Row
from .client import ApiError, Client

_INTERFACE_KEYS = (
    "iface type active address address6 netmask netmask6 cidr cidr6 gateway gateway6 altnames"
    " bridge_ports slaves bond_mode bridge_vlan_aware vlan-id vlan-raw-device ovs_bonds ovs_bridge"
    " ovs_ports ovs_tag"
)
_CHANGED_SETTING = re.compile(r"^[-+](?![-+]{2} )[ \t]*[^#\s]", re.M)
_CEPH_KEYS = {"public-network": "public", "mon-host": "public", "cluster-network": "cluster"}
_OSD_KEYS = {"front_addr": "public", "back_addr": "cluster"}


@dataclass(frozen=True)
class Interfaces:
    rows: Sequence[Row]
    pending: bool  # the rows are not what runs


def read_interfaces(client: Client, node: str) -> Interfaces:
    reply = client.get_with_siblings("nodes", node, "network")
    changed = _CHANGED_SETTING.search(str(reply.get("changes") or ""))
    return Interfaces([_interface(row) for row in reply["data"] or ()], bool(changed))


def read_totem(client: Client) -> Row:
    totem = client.get("cluster", "config", "totem") or {}
    priorities = {
        str(link.get("linknumber", number)): {"knet_link_priority": link["knet_link_priority"]}
        for number, link in (totem.get("interface") or {}).items()
        if "knet_link_priority" in link
    }
    kept = {key: totem[key] for key in ("link_mode", "ip_version") if key in totem}
    return {**kept, "interface": priorities}


def read_hosts(client: Client, node: str, names: Collection[str]) -> dict[str, list[str]]:
    """The addresses that the node's /etc/hosts has for these names."""
    found: dict[str, list[str]] = {}
    for line in str(client.get("nodes", node, "hosts").get("data") or "").splitlines():
        first, *aliases = line.partition("#")[0].split() or [""]
        address = parse_address(first)
        if address and not address.ip.is_loopback:
            for name in filter(names.__contains__, map(host_name, aliases)):
                found.setdefault(name, []).append(str(address.ip))
    return found


def read_ceph_networks(client: Client, nodes: Sequence[str]) -> Row:
    """Empty without Ceph. The file needs no monitor; the daemons know what is really in use."""
    for node in nodes:
        try:
            text = client.get("nodes", node, "ceph", "cfg", "raw")
        except ApiError as error:
            if "not installed" in error.message:
                continue  # this speaks only for that node
            if "not initialized" in error.message:
                break
            networks = _ceph_networks(client, node, {})
            if not any(networks.values()):
                raise
            return networks
        return _ceph_networks(client, node, _global_section(text))
    return {}


def _ceph_networks(client: Client, node: str, settings: Mapping[str, str]) -> Row:
    if not {"public-network", "cluster-network"} <= settings.keys():
        keys = {"config-keys": "global:public-network;global:cluster-network"}
        stored = partial(client.get, "nodes", node, "ceph", "cfg", "value", **keys)
        settings = {**_from_monitors(client, stored).get("global", {}), **settings}
    daemons = _from_monitors(client, partial(client.get, "cluster", "ceph", "metadata"))
    monitors = [{"mon-host": row.get("addrs")} for row in (daemons.get("mon") or {}).values()]
    networks = _by_role([settings, *monitors], _CEPH_KEYS)
    if "osd" not in daemons:
        return networks
    osds: dict[str, list[Row]] = {}
    for row in daemons["osd"] or ():
        osds.setdefault(str(row.get("hostname", "")).partition(".")[0], []).append(row)
    return {
        **networks,
        "osds": {name: _by_role(rows, _OSD_KEYS) for name, rows in osds.items() if name},
    }


def _interface(row: Row) -> Row:
    kept = {key: row[key] for key in _INTERFACE_KEYS.split() if key in row}
    routes = [f"post-up ip route add {network}" for network in routes_in(row)]
    return {**kept, "options": routes} if routes else kept


def _global_section(text: object) -> dict[str, str]:
    """Ceph takes blanks, hyphens and underscores in a key alike, and lines may be indented."""
    settings, section = {}, ""
    for line in str(text or "").splitlines():
        key, equals, value = re.split("[#;]", line)[0].strip().partition("=")
        if key.startswith("["):
            section = key.strip("[] ")
        elif equals and section == "global":
            settings[re.sub(r"[\s_]+", "-", key.strip())] = value
    return settings


def _from_monitors(client: Client, read: Callable[[], Row | None]) -> Row:
    """Silent monitors leave us with what the file says."""
    try:
        with client.single_attempts():
            return read() or {}
    except ApiError:
        return {}


def _by_role(rows: Iterable[Row], roles: Mapping[str, str]) -> dict[str, list[str]]:
    found: dict[str, set[str]] = {"public": set(), "cluster": set()}
    for row in rows:
        for key, role in roles.items():
            found[role].update(addresses_in(row.get(key)))
    return {role: sorted(addresses) for role, addresses in found.items()}
