"""Faults from real clusters. Each has a near twin that must not raise it."""

import pytest

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from support.audited import NOW, cluster, container, found, guest, only, rule, trio, wired
from support.clusters import GIB, stopped
from support.odd_guests import STORAGE, V2, V3, V4, cpu, job, mapping

NEEDS, IMMOBILE = "guest-needs-node-rule", "guest-immobile"
DRIVE = {"ide2": "nas:100/vm-100-cloudinit.qcow2,media=cdrom"}
FILE = "local:snippets/boot"
ON_ZFS = {"scsi0": "zfs:vm-100-disk-0"}
MIGRATION = {"options": {"migration": {"network": "203.0.113.0/24"}}}
FAST = [{"cputype": "custom-fast", "reported-model": "kvm64", "flags": "+avx2;-pcid"}]


def odd(config, *nodes, make=guest, **keys):
    """vm:100 or ct:100 on pve1, and the keys of each node in turn."""
    rows = [wired(f"pve{n}", **extra) for n, extra in enumerate([*nodes, {}, {}, {}][:3], 1)]
    return cluster([make(100, "pve1", config), *trio()[1:]], rows, storage=STORAGE, **keys)


def odd_container(config):
    return odd(config, make=container)


def last(usual, third):
    return usual, usual, third


def snippets(*files):
    return {"snippets": {"local": list(files), "nas": ["nas:snippets/other"]}}


def addressed(*hosts, **keys):
    card = {"iface": "eno4", "type": "eth", **keys}
    extra = [{**card, "cidr": f"203.0.113.{host}/24"} for host in hosts]
    return {"network": [*wired("pve1")["network"], *extra]}


def bound(entry):
    return odd_container({"lxc": [["lxc.mount.entry", entry]]})


def replicated(**state):
    return odd(ON_ZFS, replication=[job(100, "pve2"), job(100, "pve3", 1, **state)])


def snapshotted(volumes, make=guest):
    one = make(100, "pve1", {"parent": "old"}, snapshots={"old": volumes})
    return cluster([one], storage=STORAGE)


def sharing(kind, line, entries, *nodes):
    """Two VMs, on pve1 and pve2, that a strict rule keeps on those two."""
    guests = [guest(100, "pve1", line), guest(101, "pve2", line)]
    rows = [wired(f"pve{n}", **extra) for n, extra in enumerate([*nodes, {}, {}, {}][:3], 1)]
    mappings = {kind: [mapping("card", pve1=entries, pve2=entries)]}
    home = rule("home", [100, 101], nodes="pve1,pve2", strict=1)
    return cluster(guests, rows, mappings=mappings, rules=[home])


def instances(free):
    return sharing(
        "pci", {"hostpci0": "mapping=card,mdev=q4"}, 1, *[{"mdev": {"card": {"q4": free}}}] * 2
    )


def cached(**keys):
    nodes = [wired(f"pve{n}", mem=60 * GIB, **keys) for n in (1, 2, 3)]
    return cluster(nodes=nodes)


def history(size):
    return {"day": {"start": NOW, "step": 60, "columns": {"arcsize": f"1,{size},"}}}


# fmt: off
KINDS = {
    "threads": (NEEDS, "blocker", "20 threads",
        odd({"sockets": 2, "cores": 10, "vcpus": 2}, *last({"maxcpu": 32}, {})),
        odd({"sockets": 2, "cores": 8}, *last({"maxcpu": 32}, {}))),
    "affinity": (NEEDS, "blocker", "more than 16 threads",
        odd({"affinity": "24,16-19"}, *last({"maxcpu": 32}, {})),
        odd({"affinity": "24,15-19"}, *last({"maxcpu": 32}, {}))),
    "TSX": (NEEDS, "blocker", "can run Haswell",
        odd({"cpu": "Haswell"}, *last(cpu(f"{V3} hle rtm"), cpu(V3))),
        odd({"cpu": "Haswell-noTSX"}, *last(cpu(f"{V3} hle rtm"), cpu(V3)))),
    "IBRS": (NEEDS, "blocker", "can run Westmere-IBRS",
        odd({"cpu": "Westmere-IBRS"}, *last(cpu(f"{V3} ibrs"), cpu(V3))),
        odd({"cpu": "Westmere-IBRS,flags=-spec-ctrl"}, *last(cpu(f"{V3} ibrs"), cpu(V3)))),
    "level 3": (NEEDS, "blocker", "can run x86-64-v3",
        odd({"cpu": "x86-64-v3"}, *last(cpu(V3), cpu(V2))),
        odd({"cpu": "x86-64-v2-AES"}, *last(cpu(V3), cpu(V2)))),
    "level 4": (NEEDS, "blocker", "can run x86-64-v4",
        odd({"cpu": "cputype=x86-64-v4"}, *last(cpu(V4), cpu(V3))),
        odd({"cpu": "x86-64-v3"}, *last(cpu(V4), cpu(V3)))),
    "own flags": (NEEDS, "blocker", "can run kvm64",
        odd({"cpu": "kvm64,flags=+pdpe1gb"}, *last(cpu(f"{V2} pdpe1gb"), cpu(V2))),
        odd({"cpu": "kvm64,flags=-pdpe1gb;+hv-evmcs"}, *last(cpu(f"{V2} pdpe1gb"), cpu(V2)))),
    "generation": (NEEDS, "blocker", "can run Haswell-noTSX",
        odd({"cpu": "Haswell-noTSX"}, *last(cpu(V3), cpu(V2))),
        odd({"cpu": "Westmere"}, *last(cpu(V3), cpu(V2)))),
    "vendor": (NEEDS, "blocker", "can run EPYC-v4",
        odd({"cpu": "EPYC-v4"}, *last(cpu(V3, "AuthenticAMD"), cpu(V4))),
        odd({"cpu": "EPYC-v4"}, *last(cpu(V3, "AuthenticAMD"), cpu(V4, "AuthenticAMD")))),
    "custom type": (NEEDS, "blocker", "can run custom-fast",
        odd({"cpu": "custom-fast"}, *last(cpu(V3), cpu(V2)), cpu_models=FAST),
        odd({"cpu": "custom-fast"}, *last(cpu(V4), cpu(V3)), cpu_models=FAST)),
    "unread custom type": (NEEDS, "unknown", "custom-fast",
        odd({"cpu": "custom-fast"}, *last(cpu(V3), cpu(V2))),
        odd({"cpu": "custom-fast"}, *last(cpu(V3), cpu(V3)))),
    "host": ("cpu-mismatch", "warning", "differs on pve3",
        odd({"cpu": "host"}, *last(cpu(V4), cpu(V3))),
        odd({"cpu": "host"}, *last(cpu(f"{V3} pti"), cpu(V3)))),
    "one way": ("cpu-mismatch", "warning", "could not come back from the newer pve3",
        odd({"cpu": "host"}, *last(cpu(V3), cpu(V4))),
        odd({"cpu": "host"}, *last(cpu(V3, model="A"), cpu(f"{V3} new_fix", model="A")))),
    "microcode": ("cpu-mismatch", "warning", "on pve3 lacks md_clear",
        odd({"cpu": "host"}, *last(cpu(f"{V3} md_clear", model="A"), cpu(V3, model="A"))),
        odd({"cpu": "host"}, *last(cpu(f"{V3} new_fix", model="A"), cpu(V3, model="A")))),
    "cicustom": (NEEDS, "blocker", "local:snippets/boot, which exists only on pve1",
        odd({"cicustom": f"user={FILE}", **DRIVE}, snippets(FILE), snippets(), snippets()),
        odd({"cicustom": f"user={FILE}"}, snippets(FILE), snippets(), snippets())),
    "hookscript": (NEEDS, "blocker", "hookscript needs the snippet",
        odd({"hookscript": FILE}, *last(snippets(FILE), snippets())),
        odd({"hookscript": FILE}, *last(snippets(FILE), snippets(FILE)))),
    "hidden snippet": (NEEDS, "warning", "cannot be seen",
        odd({"hookscript": FILE}, *[snippets()] * 3), odd({"hookscript": "nas:snippets/boot"})),
    "deleted snippet": (NEEDS, "blocker", "exists on no node",
        odd({"hookscript": "nas:snippets/boot"}, *[snippets()] * 3),
        odd({"hookscript": "nas:snippets/other"}, *[snippets()] * 3)),
    "device": (IMMOBILE, "blocker", "dev0 uses a device",
        odd_container({"dev0": "/dev/ttyUSB0"}),
        odd_container({"dev0": "/dev/net/tun", "dev1": "path=/dev/fuse,mode=0666"})),
    "raw device": (IMMOBILE, "blocker", "binds /dev/dri",
        bound("/dev/dri dev/dri none bind,create=dir"),
        bound("/dev/dri dev/dri none bind,optional,create=dir")),
    "raw path": (IMMOBILE, "blocker", "binds /srv",
        bound("/srv srv none rbind 0 0"), bound("/mnt/pve/nas/media srv none rbind 0 0")),
    "system path": (IMMOBILE, "blocker", "binds /sys/class/gpio",
        bound("/sys/class/gpio gpio none bind"), bound("/sys/fs/bpf sys/fs/bpf none bind")),
    "another guest's disk": (IMMOBILE, "blocker", "belongs to guest 101",
        odd({"scsi1": "local:101/vm-100-disk-0.qcow2"}),
        odd({"scsi1": "nas:101/vm-101-disk-0.qcow2", "scsi2": "zfs:vm-100-disk-101"})),
    "marked as shared": ("guest-local-disk", "blocker", "copies it in full",
        odd({"scsi1": "thin:vm-100-disk-1,shared=1"}), odd({"scsi1": "/dev/sdb,shared=1"})),
    "path in a snapshot": (IMMOBILE, "warning", "in snapshot old, scsi1 is a path",
        snapshotted({"scsi1": "/dev/sdb"}), snapshotted({"mp0": "/srv,mp=/srv"}, container)),
    "args": (IMMOBILE, "unknown", "args passes raw options", odd({"args": "-device x"}), odd({})),
    "container snapshot": (IMMOBILE, "warning", "has snapshots on lvmthin",
        odd_container({"rootfs": "thin:vm-100-disk-0", "parent": "old"}),
        odd_container({"rootfs": "btrfs:100/vm-100-disk-0.raw", "parent": "old"})),
    "image in a snapshot": (IMMOBILE, "warning", "in snapshot old, ide2 holds an ISO",
        snapshotted({"ide2": "local:iso/debian.iso,media=cdrom"}),
        snapshotted({"ide2": "nas:iso/debian.iso,media=cdrom", "vmstate": "zfs:vm-100-state-old"})),
    "never replicated": ("replica-unusable", "blocker", "to pve3 has never succeeded",
        replicated(last_sync=0), replicated()),
    "failing replica": ("replica-unusable", "warning", "has failed 3 times",
        replicated(fail_count=3), replicated(fail_count=3, disable=1)),
    "old replica": ("replica-unusable", "warning", "last succeeded 48 h ago",
        replicated(last_sync=NOW - 2 * 86400),
        replicated(last_sync=NOW - 2 * 86400, schedule="sun 01:00")),
    "inactive storage": ("storage-inactive", "blocker", "nas is not active on pve3",
        odd({}, *last({}, {"inactive_storage": ["nas"]})),
        odd({}, *last({}, {"inactive_storage": ["zfs"]}))),
    "cloud-init": ("cloud-init-local", "info", "already exists",
        odd({"ide2": "zfs:vm-100-cloudinit,media=cdrom"}), odd(DRIVE)),
    "no address": ("migration-network", "blocker", "pve3 has no address",
        odd({}, addressed(1), addressed(2), addressed(3, active=0), **MIGRATION),
        odd({}, addressed(1), addressed(2), addressed(3), **MIGRATION)),
    "two addresses": ("migration-network", "blocker", "pve3 has 2 addresses",
        odd({}, addressed(1), addressed(2), addressed(3, 4), **MIGRATION),
        odd({}, addressed(1), addressed(2), addressed(3, 3), **MIGRATION)),
    "no address anywhere": ("migration-network", "warning", "No node lists",
        odd({}, **MIGRATION), odd({}, options={"migration": {"type": "insecure"}})),
    "PCI count": ("failover-device", "warning", "no card is free on pve2",
        sharing("pci", {"hostpci0": "mapping=card"}, 1),
        sharing("pci", {"hostpci0": "mapping=card"}, 2)),
    "USB count": ("failover-device", "warning", "no card is free on pve2",
        sharing("usb", {"usb0": "mapping=card"}, 1), sharing("usb", {"usb0": "spice"}, 1)),
    "mdev count": ("failover-device", "warning", "no card q4 is free", instances(0), instances(1)),
    "unread mdev": ("failover-device", "unknown", "was not read",
        sharing("pci", {"hostpci0": "mapping=card,mdev=q4"}, 1), instances(1)),
    "ZFS cache": ("failover-memory", "warning", "ZFS cache (ARC) shrinks by 2 GiB",
        cached(arcsize=32 * GIB),
        cluster(nodes=[wired(f"pve{n}", arcsize=GIB) for n in (1, 2, 3)])),
    "small ZFS cache": ("failover-memory", "blocker", "not counting 1 GiB of ZFS cache",
        cached(history=history(3 * GIB)), cluster()),
}
# fmt: on


@pytest.mark.parametrize(("name", "severity", "says", "raising", "twin"), KINDS.values(), ids=KINDS)
def test_it_is_raised_and_its_twin_is_not(name, severity, says, raising, twin):
    finding = only(raising, name)
    assert finding["severity"] == severity
    assert says in finding["message"]
    assert found(twin, name) == []


@pytest.mark.parametrize(
    ("kind", "survived"),
    [
        *((kind, False) for kind in ("PCI count", "mdev count", "cicustom", "deleted snippet")),
        *((kind, None) for kind in ("hidden snippet", "args", "unread mdev", "unread custom type")),
        *((kind, True) for kind in ("ZFS cache", "host", "image in a snapshot", "old replica")),
    ],
)
def test_whether_the_loss_of_its_node_is_survived(kind, survived):
    assert audit(KINDS[kind][3])["failover"]["pve1"]["survived"] is survived


@pytest.mark.parametrize("kind", ["threads", "level 3", "vendor", "hookscript", "raw device"])
def test_its_remedy_confines_it(kind):
    name, _severity, _says, raising, _twin = KINDS[kind]
    assert audit(raising, only(raising, name)["policy_lines"])["ready"]


@pytest.mark.parametrize(
    ("oldest", "advice"),
    [(V3, "such as x86-64-v3."), (V2, "such as x86-64-v2-AES."), ("lm", "has.")],
)
def test_the_advised_cpu_type_runs_on_every_node(oldest, advice):
    data = odd({"cpu": "host"}, *last(cpu(V4), cpu(oldest)))
    assert advice in only(data, "cpu-mismatch")["remedy"]


def test_a_stopped_vm_proves_nothing_about_its_node():
    one = stopped(guest(100, "pve1", {"cpu": "x86-64-v3"}))
    nodes = [wired("pve1", **cpu(V2)), wired("pve2", **cpu(V3)), wired("pve3", **cpu(V3))]
    assert "only on pve2 and pve3" in only(cluster([one], nodes), NEEDS)["message"]
