"""What a healthy cluster has, wherever the snapshot does not say."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from ipaddress import ip_address, ip_network

from ....module_utils._model.cluster import Cluster, Guest, Node, Row
from .guest_config import listed_cpus, properties
from .settings import Settings

GIB = 2**30
_STORAGE: list[Row] = [
    {"storage": "local", "type": "dir", "content": "iso,vztmpl,backup", "path": "/var/lib/vz"},
    {"storage": "local-lvm", "type": "lvmthin", "content": "images,rootdir", "vgname": "pve"},
    {"storage": "shared", "type": "nfs", "content": "images,rootdir,iso", "server": "192.0.2.250"},
]
_CPU_FLAGS = (
    "fpu sse sse2 pni ssse3 sse4_1 sse4_2 popcnt aes avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"
    " sha_ni clwb invpcid pku pcid pdpe1gb ibrs ibpb stibp ssbd svm constant_tsc"
)
_SHARED_TYPES = ("nfs", "cifs", "rbd", "cephfs", "iscsi", "iscsidirect", "zfs", "pbs")


def filled_in(cluster: Cluster, settings: Settings) -> Cluster:
    storage = _STORAGE if cluster.storage is None else cluster.storage
    cluster = replace(
        cluster,
        name=cluster.name or "lab",
        qdevice=cluster.qdevice or {},
        storage=[
            {**row, "shared": 1} if row.get("type") in _SHARED_TYPES else row for row in storage
        ],
    )
    bridges = sorted({"vmbr0"}.union(*map(bridges_of, cluster.guests.values())))
    nodes = {
        name: _node(node, number, settings, bridges, _migration_network(cluster))
        for number, (name, node) in enumerate(cluster.nodes.items(), 1)
    }
    cluster = replace(cluster, nodes=nodes)
    guests = {sid: filled_guest(guest, cluster) for sid, guest in cluster.guests.items()}
    return replace(cluster, guests=guests)


def filled_guest(guest: Guest, cluster: Cluster) -> Guest:
    threads = cluster.nodes[guest.node].maxcpu or 0
    sized = not {"cores", "cpulimit", "sockets", "vcpus"}.isdisjoint(guest.config or ())
    maxcpu = (listed_cpus(guest, threads) if sized else 2) if guest.maxcpu is None else guest.maxcpu
    maxmem = 4 * GIB if guest.maxmem is None else guest.maxmem
    guest = replace(
        guest,
        name=guest.name or f"guest{guest.vmid}",
        maxcpu=maxcpu,
        maxmem=maxmem,
        cpu=0.05 if guest.cpu is None else guest.cpu,
        mem=maxmem // 2 if guest.mem is None else guest.mem,
    )
    if guest.config is None:
        return replace(guest, config={**_size(guest), **_config(guest, cluster)})
    unlimited = guest.is_container and maxcpu == threads
    return guest if sized or unlimited else replace(guest, config={**_size(guest), **guest.config})


def _size(guest: Guest) -> Row:
    cpus = guest.maxcpu or 0
    if guest.is_container and cpus % 1:
        return {"cpulimit": str(cpus)}
    return {"cores": max(int(cpus), 1)} if cpus else {}


def bridges_of(guest: Guest) -> set[str]:
    cards = (str(value) for key, value in (guest.config or {}).items() if key.startswith("net"))
    items = (item for card in cards for item in card.split(","))
    return {item.removeprefix("bridge=") for item in items if item.startswith("bridge=")}


def _config(guest: Guest, cluster: Cluster) -> Row:
    usable = [row for row in cluster.storage or () if "images" in row.get("content", "images")]
    best = max(usable, key=lambda row: (bool(row.get("shared")), "nodes" not in row), default=None)
    address = "BC:24:11:" + (guest.vmid % 2**24).to_bytes(3).hex(":").upper()
    memory = (guest.maxmem or 0) // 2**20
    config: dict[str, object] = {"memory": memory if guest.is_container else str(memory)}
    if best:
        disk = f"{best['storage']}:vm-{guest.vmid}-disk-0,size=32G"
        config["rootfs" if guest.is_container else "scsi0"] = disk
    if guest.is_container:
        return {**config, "net0": f"name=eth0,bridge=vmbr0,hwaddr={address}", "unprivileged": 1}
    return {**config, "net0": f"virtio={address},bridge=vmbr0", "cpu": "x86-64-v2-AES"}


def _migration_network(cluster: Cluster) -> str | None:
    option = (cluster.options or {}).get("migration") or {}
    return (option if isinstance(option, Mapping) else properties(option)).get("network")


def _node(
    node: Node, number: int, settings: Settings, bridges: list[str], migration: str | None
) -> Node:
    cores = node.maxcpu or 16
    ip = node.ip or f"192.0.2.{number}"
    links = {"ring0_addr": f"198.51.100.{number}", "ring1_addr": f"203.0.113.{number}"}
    if node.network is not None:
        links = {"ring0_addr": ip}
    member = {"node": node.name, "name": node.name, "nodeid": str(number), "quorum_votes": "1"}
    version = node.version or settings.version
    flags = f"{_CPU_FLAGS} {'ibpb_exit_to_user' if version >= (9, 2) else 'invpcid_single'}"
    processor = {"model": "AMD EPYC 7313P", "flags": flags, "sockets": 1}
    if not node.cpuinfo:
        processor.update(vendor="AuthenticAMD", family=25, mhz="3000.000", hvm=1, user_hz=100)
    return replace(
        node,
        maxcpu=cores,
        maxmem=node.maxmem or 64 * GIB,
        version=version,
        ip=ip,
        corosync={**member, **(node.corosync or links)},
        cpuinfo={**processor, "cpus": int(cores), "cores": int(cores), **(node.cpuinfo or {})},
        network=_network(ip, number, node.bridges or bridges, migration)
        if node.network is None
        else node.network,
    )


def _network(ip: str, number: int, bridges: Sequence[str], migration: str | None) -> list[Row]:
    def row(name: str, kind: str, address: str | None = None, **more: str) -> Row:
        fixed = {"address": address, "netmask": "24", "cidr": f"{address}/24", "method": "static"}
        state = {"active": 1, "autostart": 1, "method": "manual"}
        return {"iface": name, "type": kind, **state, **(fixed if address else {}), **more}

    rows = [
        row("eno1", "eth"),
        row("eno2", "eth", f"198.51.100.{number}"),
        row("eno3", "eth", f"203.0.113.{number}"),
        row("vmbr0", "bridge", ip, bridge_ports="eno1"),
        *(row(name, "bridge") for name in bridges if name != "vmbr0"),
    ]
    network = migration and ip_network(migration, strict=False)
    if network and not any(ip_address(r["address"]) in network for r in rows if "address" in r):
        address, bits = network[number], str(network.prefixlen)
        rows.append(row("eno4", "eth", str(address), netmask=bits, cidr=f"{address}/{bits}"))
    return rows
