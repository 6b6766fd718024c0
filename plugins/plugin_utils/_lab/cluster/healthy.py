"""What a healthy cluster has, wherever the snapshot does not say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....module_utils._model.cluster import Cluster, Guest, Node, Row
from .settings import Settings

GIB = 2**30
_STORAGE: list[Row] = [
    {"storage": "local", "type": "dir", "content": "iso,vztmpl,backup", "path": "/var/lib/vz"},
    {"storage": "local-lvm", "type": "lvmthin", "content": "images,rootdir", "vgname": "pve"},
    {"storage": "shared", "type": "nfs", "content": "images,rootdir,iso", "server": "192.0.2.250"},
]
_CPU_FLAGS = "fpu sse sse2 ssse3 sse4_1 sse4_2 popcnt aes avx avx2 svm"
_SHARED_TYPES = ("nfs", "cifs", "rbd", "cephfs", "iscsi", "iscsidirect", "pbs")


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
        name: _node(node, number, settings, bridges)
        for number, (name, node) in enumerate(cluster.nodes.items(), 1)
    }
    guests = {sid: filled_guest(guest, cluster) for sid, guest in cluster.guests.items()}
    return replace(cluster, nodes=nodes, guests=guests)


def filled_guest(guest: Guest, cluster: Cluster) -> Guest:
    maxcpu = 2 if guest.maxcpu is None else guest.maxcpu
    maxmem = 4 * GIB if guest.maxmem is None else guest.maxmem
    guest = replace(
        guest,
        name=guest.name or f"guest{guest.vmid}",
        maxcpu=maxcpu,
        maxmem=maxmem,
        cpu=0.05 if guest.cpu is None else guest.cpu,
        mem=maxmem // 2 if guest.mem is None else guest.mem,
    )
    return guest if guest.config is not None else replace(guest, config=_config(guest, cluster))


def bridges_of(guest: Guest) -> set[str]:
    cards = (str(value) for key, value in (guest.config or {}).items() if key.startswith("net"))
    items = (item for card in cards for item in card.split(","))
    return {item.removeprefix("bridge=") for item in items if item.startswith("bridge=")}


def _config(guest: Guest, cluster: Cluster) -> Row:
    usable = [row for row in cluster.storage or () if "images" in row.get("content", "images")]
    best = max(usable, key=lambda row: (bool(row.get("shared")), "nodes" not in row), default=None)
    address = "BC:24:11:" + (guest.vmid % 2**24).to_bytes(3).hex(":").upper()
    config: dict[str, object] = {"memory": (guest.maxmem or 0) // 2**20}
    if guest.maxcpu:
        config["cores"] = max(int(guest.maxcpu), 1)
    if best:
        disk = f"{best['storage']}:vm-{guest.vmid}-disk-0,size=32G"
        config["rootfs" if guest.is_container else "scsi0"] = disk
    if guest.is_container:
        return {**config, "net0": f"name=eth0,bridge=vmbr0,hwaddr={address}", "unprivileged": 1}
    return {**config, "net0": f"virtio={address},bridge=vmbr0", "cpu": "x86-64-v2-AES"}


def _node(node: Node, number: int, settings: Settings, bridges: list[str]) -> Node:
    cores = node.maxcpu or 16
    ip = node.ip or f"192.0.2.{number}"
    links = {"ring0_addr": f"198.51.100.{number}", "ring1_addr": f"203.0.113.{number}"}
    if node.network is not None:
        links = {"ring0_addr": ip}
    member = {"node": node.name, "name": node.name, "nodeid": str(number), "quorum_votes": "1"}
    processor = {"model": "AMD EPYC 7313P", "flags": _CPU_FLAGS, "sockets": 1}
    return replace(
        node,
        maxcpu=cores,
        maxmem=node.maxmem or 64 * GIB,
        version=node.version or settings.version,
        ip=ip,
        corosync={**member, **(node.corosync or links)},
        cpuinfo={**processor, "cpus": int(cores), "cores": int(cores), **(node.cpuinfo or {})},
        network=_network(ip, number, node.bridges or bridges)
        if node.network is None
        else node.network,
    )


def _network(ip: str, number: int, bridges: Sequence[str]) -> list[Row]:
    def row(name: str, kind: str, address: str | None = None, **more: str) -> Row:
        fixed = {"address": address, "netmask": "24", "cidr": f"{address}/24", "method": "static"}
        state = {"active": 1, "autostart": 1, "method": "manual"}
        return {"iface": name, "type": kind, **state, **(fixed if address else {}), **more}

    return [
        row("eno1", "eth"),
        row("eno2", "eth", f"198.51.100.{number}"),
        row("eno3", "eth", f"203.0.113.{number}"),
        row("vmbr0", "bridge", ip, bridge_ports="eno1"),
        *(row(name, "bridge") for name in bridges if name != "vmbr0"),
    ]
