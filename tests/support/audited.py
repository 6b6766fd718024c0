"""Snapshots with everything that the audit reads, healthy unless a test says otherwise."""

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from support.clusters import ct, enrolled, node, snapshot, vm

NOW = 1_780_000_000
BALANCING = {"ha": "dynamic", "ha-auto-rebalance": 1}


def wired(name, **keys):
    """Guests and migration on a bond; corosync on a card of its own, then on the bond."""
    host = name.removeprefix("pve")
    network = [
        *({"iface": f"eno{number}", "type": "eth"} for number in (1, 2, 4)),
        {"iface": "eno3", "type": "eth", "cidr": f"198.51.100.{host}/24"},
        {"iface": "bond0", "type": "bond", "slaves": "eno1 eno2"},
        {"iface": "vmbr0", "type": "bridge", "bridge_ports": "bond0", "cidr": f"192.0.2.{host}/24"},
    ]
    details = {
        "version": "9.2.6",
        "ip": f"192.0.2.{host}",
        "clock_skew": 0,
        "cpuinfo": {"model": "EPYC 7313", "flags": "sse4_2 avx2"},
        "network": network,
        "corosync": {"ring0_addr": f"198.51.100.{host}", "ring1_addr": f"192.0.2.{host}"},
    }
    return node(name, **{**details, **keys})


def guest(vmid, on, config=None, **keys):
    disks = {
        "scsi0": f"nas:vm-{vmid}-disk-0,size=32G",
        "net0": "virtio=02:00:00:00:00:01,bridge=vmbr0",
    }
    return vm(vmid, on, config={**disks, **(config or {})}, **keys)


def container(vmid, on, config=None, **keys):
    return ct(
        vmid, on, config={"rootfs": f"nas:vm-{vmid}-disk-0,size=8G", **(config or {})}, **keys
    )


def trio():
    return [guest(100, "pve1"), guest(101, "pve2"), guest(102, "pve3")]


def cluster(guests=None, nodes=("pve1", "pve2", "pve3"), manager=None, **keys):
    """Every guest is under HA unless `resources` is given."""
    guests = trio() if guests is None else guests
    rows = [wired(one) if isinstance(one, str) else one for one in nodes]
    whole = {
        "time": NOW,
        "quorate": True,
        "crs": {"ha": "dynamic"},
        "resources": enrolled([one for one in guests if not one.get("template")]),
        "manager": {"master": "pve1", "timestamp": NOW, "armed_state": "armed", **(manager or {})},
        "options": {},
        "qdevice": {},
        "storage": [
            {"storage": "nas", "type": "nfs", "server": "192.0.2.50"},
            {"storage": "local", "type": "lvmthin"},
        ],
        "mappings": {},
        "replication": [],
        "backup_jobs": [],
    }
    return snapshot(guests, rows, **{**whole, **keys})


def rule(name, vmids, **keys):
    sids = (one if isinstance(one, str) else f"vm:{one}" for one in vmids)
    kind = "node-affinity" if "nodes" in keys else "resource-affinity"
    return {"rule": name, "type": kind, "resources": ",".join(sids), **keys}


def apart(name, *vmids, **keys):
    return rule(name, vmids, affinity="negative", **keys)


def together(name, *vmids):
    return rule(name, vmids, affinity="positive")


def found(data, name, policy=None):
    return [one for one in audit(data, policy)["findings"] if one["id"] == name]


def only(data, name, policy=None):
    (finding,) = found(data, name, policy)
    return finding
