"""Interfaces, host names, and the network settings of corosync and Ceph."""

from __future__ import annotations

from ....module_utils._model.cluster import Row
from ..cluster import ceph
from ..cluster.obstacles import bridges_on
from ..cluster.world import World
from .parameters import TEXT, one_of, required
from .routing import Call, Route

_BRIDGES = ("bridge", "OVSBridge", "vnet")
_VNET = {"type": "vnet", "active": "1", "comments": None, "ipam": 0, "vlanaware": 0}
_INTERFACES = one_of(
    *("bridge", "bond", "eth", "alias", "vlan", "fabric", "OVSBridge", "OVSBond", "OVSPort"),
    *("OVSIntPort", "vnet", "any_bridge", "any_local_bridge", "include_sdn"),
)
_CHANGES = (
    "--- /etc/network/interfaces\n+++ /etc/network/interfaces.new\n"
    "@@ -1,2 +1,3 @@\n auto lo\n iface lo inet loopback\n+\tmtu 65536\n"
)


def _network(call: Call) -> list[Row]:
    kind, rows = call.params.get("type"), list(call.host.spec.network or ())
    if call.host.spec.network_pending:
        call.extras["changes"] = _CHANGES
    if kind in ("any_bridge", "include_sdn", "vnet"):
        vnets = bridges_on(call.world, call.host.name) - {row["iface"] for row in rows}
        rows += [
            {**_VNET, "iface": name, **call.host.vnets.get(name, {})} for name in sorted(vnets)
        ]
    if not call.who.may("SDN.Audit", "/sdn/zones/localnetwork"):
        rows = [row for row in rows if row.get("type") not in _BRIDGES]
    kinds = _BRIDGES if kind in ("any_bridge", "any_local_bridge") else (kind,)
    return [row for row in rows if kind in (None, "include_sdn") or row.get("type") in kinds]


def _hosts(call: Call) -> Row:
    node = call.host.spec
    lines = [
        "127.0.0.1 localhost.localdomain localhost",
        *(f"{one} {name}" for name, addresses in (node.hosts or {}).items() for one in addresses),
        f"{node.ip} {node.name}.lab.invalid {node.name}",
        "",
        "# IPv6",
        "::1     ip6-localhost ip6-loopback",
    ]
    return {"data": "\n".join([*lines, ""]), "digest": "0" * 40}


def _totem(call: Call) -> Row:
    given = call.world.origin.totem or {}
    links = [key[4:-5] for key in call.host.spec.corosync or {} if key.startswith("ring")]
    settings = given.get("interface", {})
    return {
        "cluster_name": call.world.origin.name,
        "config_version": str(len(call.world.hosts)),
        "ip_version": "ipv4-6",
        "link_mode": "passive",
        "secauth": "on",
        "version": "2",
        **given,
        "interface": {
            link: {"linknumber": link} | {k: str(v) for k, v in settings.get(link, {}).items()}
            for link in links
        },
    }


def _ceph_settings(world: World) -> dict[str, str]:
    """What the snapshot does not say, ceph.conf does not either."""
    given = world.origin.ceph_networks or {}
    public = given.get("public", ())
    settings = {
        "cluster-network": ", ".join(given.get("cluster", ())),
        "mon-host": " ".join(one for one in public if "/" not in one),
        "public-network": ", ".join(one for one in public if "/" in one),
    }
    return {key: value for key, value in settings.items() if value}


def _ceph_file(call: Call) -> str:
    if call.world.ceph == "absent":
        ceph.check_answers(call.world)
    settings = {"auth-client-required": "cephx", **_ceph_settings(call.world)}
    lines = (f"\t{key.replace('-', '_')} = {value}\n" for key, value in settings.items())
    return f"[global]\n{''.join(lines)}\n[client]\n\tkeyring = /etc/pve/priv/$name.keyring\n"


def _ceph_values(call: Call) -> Row:
    ceph.check_answers(call.world)
    asked = call.params["config-keys"].replace("_", "-").replace(";", " ").replace(",", " ").split()
    found = {k: v for k, v in _ceph_settings(call.world).items() if f"global:{k}" in asked}
    return {"global": found} if found else {}


def osd_addresses(world: World, node: str) -> Row:
    """For an OSD's row in Ceph's metadata."""
    given = (world.origin.ceph_networks or {}).get("osds", {}).get(node, {})
    return {
        key: f"[v2:{f'[{address}]' if ':' in address else address}:6800/1]"
        for key, role in (("front_addr", "public"), ("back_addr", "cluster"))
        for address in given.get(role, ())[:1]
    }


ROUTES = [
    Route("GET /nodes/{node}/network", _network, params={"type": _INTERFACES}),
    Route("GET /nodes/{node}/hosts", _hosts, "Sys.Audit"),
    Route("GET /cluster/config/totem", _totem, "Sys.Audit"),
    Route("GET /nodes/{node}/ceph/cfg/raw", _ceph_file, "Sys.Audit"),
    Route(
        "GET /nodes/{node}/ceph/cfg/value",
        _ceph_values,
        "Sys.Audit",
        {"config-keys": required(TEXT)},
    ),
]
