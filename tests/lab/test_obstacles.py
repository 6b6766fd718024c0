"""A migration, a start and a recovery fail where Proxmox's do, and work for a near twin."""

import pytest

from support.clusters import GIB, ct, enrolled, node, snapshot, stopped, vm
from support.direct_lab import DirectLab

V2 = "pni ssse3 sse4_1 sse4_2 popcnt aes"
V3 = f"{V2} avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"
STORAGE = [
    {"storage": "local", "type": "dir"},
    {"storage": "thin", "type": "lvmthin"},
    {"storage": "tank", "type": "zfspool"},
    {"storage": "nas", "type": "nfs"},
]
HOOK = "local:snippets/a"
HAS_HOOK = {"snippets": {"local": [HOOK]}}
NO_HOOK = {"snippets": {"local": []}}
CUSTOM = {"cicustom": f"user={HOOK}", "ide2": "nas:vm-100-cloudinit,media=cdrom"}
ON_ZFS = {"scsi0": "tank:vm-100-disk-0"}
GPU = {"hostpci0": "mapping=gpu"}
MODEL = {"cputype": "custom-a", "reported-model": "x86-64-v2", "flags": "+avx2"}


def cpu(flags, model="Intel Xeon A"):
    return {"cpuinfo": {"model": model, "flags": flags}}


def mapped(kind, *nodes, **keys):
    return {"mappings": {kind: [{"id": "gpu", "map": [f"node={n}" for n in nodes], **keys}]}}


def job(**state):
    return {"replication": [{"id": "100-0", "guest": 100, "target": "pve2", **state}]}


def bind(entry):
    return {"lxc": [["lxc.mount.entry", entry]]}


def lab_with(config, make=vm, source=None, target=None, guest=None, others=(), **keys):
    """Guest 100 runs on pve1, and pve2 is the only other place for it."""
    guests = [make(100, "pve1", config=config, **guest or {}), *others]
    nodes = [node("pve1", **source or {}), node("pve2", **target or {}), "pve3"]
    [resource] = enrolled(guests[:1])
    rule = {"rule": "two", "type": "node-affinity", "nodes": "pve1,pve2", "strict": 1}
    rules = [{**rule, "resources": resource["sid"]}]
    cluster = snapshot(guests, nodes, resources=[resource], rules=rules, storage=STORAGE, **keys)
    return DirectLab(cluster)


def runs_on(lab, name):
    guest = lab.simulation.world.guest_by_id(100)
    return guest.running and guest.node == name


def migrates(lab, to="pve2"):
    lab.post("/cluster/ha/resources/100/migrate", node=to)
    lab.rounds(3)
    return runs_on(lab, to)


def recovers(lab):
    lab.event("node-down pve1")
    lab.rounds(25)
    return runs_on(lab, "pve2")


BOTH, NEITHER, COLD, LIVE = (True, True), (False, False), (False, True), (True, False)
HOLDER = [vm(101, "pve2", config=GPU)]
LIVE_GPU = {"live-migration-capable": 1}
NEW, OLD = cpu(V3), cpu(V2, "Intel Xeon B")
VGPU = {"config": {"hostpci0": "mapping=gpu,mdev=a"}, **mapped("pci", "pve1", "pve2")}
CASES = {
    "too many threads": (
        NEITHER,
        {"config": {"sockets": 2, "cores": 6, "vcpus": 2}, "target": {"maxcpu": 8}},
    ),
    "enough threads": (BOTH, {"config": {"sockets": 2, "cores": 4}, "target": {"maxcpu": 8}}),
    "affinity": (NEITHER, {"config": {"affinity": "8-11"}, "target": {"maxcpu": 8}}),
    "affinity in part": (BOTH, {"config": {"affinity": "7-11"}, "target": {"maxcpu": 8}}),
    "no TSX": (NEITHER, {"config": {"cpu": "Haswell"}, "source": cpu(f"{V3} rtm"), "target": NEW}),
    "v3 on v2": (NEITHER, {"config": {"cpu": "x86-64-v3"}, "source": NEW, "target": OLD}),
    "v2 on v2": (BOTH, {"config": {"cpu": "x86-64-v2-AES"}, "source": NEW, "target": OLD}),
    "own flag": (NEITHER, {"config": {"cpu": "kvm64,flags=+avx"}, "source": NEW, "target": OLD}),
    "later generation": (
        NEITHER,
        {"config": {"cpu": "Haswell-noTSX"}, "source": NEW, "target": OLD},
    ),
    "earlier generation": (BOTH, {"config": {"cpu": "Westmere"}, "source": NEW, "target": OLD}),
    "other vendor": (NEITHER, {"config": {"cpu": "Westmere"}, "source": NEW}),
    "custom model": (
        NEITHER,
        {"config": {"cpu": "custom-a"}, "source": NEW, "target": OLD, "cpu_models": [MODEL]},
    ),
    "host to fewer flags": (COLD, {"config": {"cpu": "host"}, "source": NEW, "target": OLD}),
    "host to more flags": (
        BOTH,
        {"config": {"cpu": "host"}, "source": cpu(f"{V2} pti", "Intel B"), "target": NEW},
    ),
    "host to another vendor": (COLD, {"config": {"cpu": "host"}, "source": OLD}),
    "no hook script": (
        NEITHER,
        {"config": {"hookscript": HOOK}, "source": HAS_HOOK, "target": NO_HOOK},
    ),
    "hook script": (BOTH, {"config": {"hookscript": HOOK}, "source": HAS_HOOK, "target": HAS_HOOK}),
    "no cloud-init snippet": (LIVE, {"config": CUSTOM, "source": HAS_HOOK, "target": NO_HOOK}),
    "unused cloud-init snippet": (
        BOTH,
        {"config": {**CUSTOM, "ide2": "none"}, "source": HAS_HOOK, "target": NO_HOOK},
    ),
    "device": (NEITHER, {"make": ct, "config": {"dev0": "/dev/dri/card0,gid=44"}}),
    "device of every node": (BOTH, {"make": ct, "config": {"dev0": "path=/dev/net/tun"}}),
    "raw bind": (NEITHER, {"make": ct, "config": bind("/dev/dri dev/dri none bind,create=dir")}),
    "optional raw bind": (
        BOTH,
        {"make": ct, "config": bind("/dev/dri dev/dri none bind,optional")},
    ),
    "raw bind of shared storage": (
        BOTH,
        {"make": ct, "config": bind("/mnt/pve/nas/media media none bind")},
    ),
    "raw bind of every node": (BOTH, {"make": ct, "config": bind("/dev/kmsg dev/kmsg none bind")}),
    "another guest's disk": (NEITHER, {"config": {"scsi0": "tank:vm-7-disk-0"}, **job()}),
    "job being removed": (COLD, {"config": ON_ZFS, **job(remove_job="full")}),
    "shared memory": (COLD, {"config": {"ivshmem": "size=32"}}),
    "old clipboard": (COLD, {"config": {"vga": "std,clipboard=vnc", "machine": "pc-q35-9.2"}}),
    "new clipboard": (BOTH, {"config": {"vga": "std,clipboard=vnc", "machine": "q35"}}),
    "mapping": (COLD, {"config": GPU, **mapped("pci", "pve1", "pve2")}),
    "mapping in use": (
        NEITHER,
        {"config": GPU, "others": HOLDER, **mapped("pci", "pve1", "pve2", **LIVE_GPU)},
    ),
    "second entry": (
        BOTH,
        {"config": GPU, "others": HOLDER, **mapped("pci", "pve1", "pve2", "pve2", **LIVE_GPU)},
    ),
    "no free instance": (NEITHER, {**VGPU, "target": {"mdev": {"gpu": {"a": 0}}}}),
    "free instance": (COLD, {**VGPU, "target": {"mdev": {"gpu": {"a": 1}}}}),
    "two usb entries": (
        NEITHER,
        {"config": {"usb0": "mapping=gpu"}, **mapped("usb", "pve1", "pve2", "pve2")},
    ),
    "iso in a snapshot": (
        COLD,
        {"config": {}, "guest": {"snapshots": {"s1": {"ide2": "local:iso/a.iso,media=cdrom"}}}},
    ),
    "local disk": (LIVE, {"config": ON_ZFS}),
    "linked clone": (NEITHER, {"config": {"scsi0": "tank:base-9-disk-0/vm-100-disk-0"}}),
    "local snapshot": (NEITHER, {"config": {**ON_ZFS, "parent": "s1"}}),
    "replicated snapshot": (BOTH, {"config": {**ON_ZFS, "parent": "s1"}, **job()}),
    "never replicated": (LIVE, {"config": ON_ZFS, **job(last_sync=0, fail_count=3)}),
    "left out of replication": (
        LIVE,
        {"config": {"scsi0": "tank:vm-100-disk-0,replicate=0"}, **job()},
    ),
    "container snapshot on lvm": (
        NEITHER,
        {"make": ct, "config": {"rootfs": "thin:a", "parent": "s1"}},
    ),
    "container snapshot on zfs": (
        LIVE,
        {"make": ct, "config": {"rootfs": "tank:a", "parent": "s1"}},
    ),
    "inactive storage": (
        NEITHER,
        {"config": {"scsi0": "nas:a"}, "target": {"inactive_storage": ["nas"]}},
    ),
    "other inactive storage": (
        BOTH,
        {"config": {"scsi0": "nas:a"}, "target": {"inactive_storage": ["tank"]}},
    ),
    "memhost": (
        NEITHER,
        {"config": {}, "guest": {"memhost": 4 * GIB}, "target": {"mem": 61 * GIB}},
    ),
    "memhost beside a cache": (
        BOTH,
        {
            "config": {},
            "guest": {"memhost": 4 * GIB},
            "target": {"mem": 61 * GIB, "arcsize": 8 * GIB},
        },
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_whether_it_migrates_and_recovers(name):
    expected, case = CASES[name]
    assert (migrates(lab_with(**case)), recovers(lab_with(**case))) == expected


@pytest.mark.parametrize("addresses", [0, 1, 2])
def test_a_target_needs_one_address_in_the_migration_network(addresses):
    rows = [{"iface": f"eno{n}", "cidr": f"198.18.0.{n + 1}/24"} for n in range(addresses)]
    options = {"migration": {"network": "198.18.0.0/24"}}
    assert migrates(lab_with({}, target={"network": rows}, options=options)) == (addresses == 1)


def test_a_recovery_leaves_a_cloud_init_drive_that_bars_the_way_back():
    lab = lab_with({"ide2": "thin:vm-100-cloudinit,media=cdrom"})
    assert recovers(lab)
    lab.event("node-up pve1")
    lab.rounds(15)
    assert not migrates(lab, "pve1")
    assert "already exists" in lab.tasks()[-1]["status"]
    lab.event("leftovers-removed 100")
    assert migrates(lab, "pve1")


def test_a_replication_job_turns_round_with_its_guest():
    lab = lab_with(ON_ZFS, **job())
    assert migrates(lab)
    assert lab.get("/nodes/pve1/replication") == []
    assert [row["target"] for row in lab.get("/nodes/pve2/replication")] == ["pve1"]


def test_a_new_kernel_changes_the_flags_but_host_still_moves():
    lab = lab_with({"cpu": "host"}, lab={"version": "9.1.4"})
    lab.shell("pve2", "apt-get -y dist-upgrade && reboot")
    lab.rounds(12)
    old, new = (
        set(lab.get(f"/nodes/{n}/status")["cpuinfo"]["flags"].split()) for n in ("pve1", "pve2")
    )
    assert old - new
    assert new - old
    assert migrates(lab)
    assert migrates(lab, "pve1")


def test_a_stopped_vm_that_is_too_large_for_its_own_node_does_not_start():
    lab = DirectLab(snapshot([stopped(vm(100, "pve1", config={"cores": 17}))]))
    lab.event("guest-started 100")
    assert "MAX 16 vcpus" in lab.tasks()[0]["status"]


@pytest.mark.parametrize(("config", "cores"), [({}, 16), ({"cores": 16, "cpulimit": "4"}, 4)])
def test_static_mode_sizes_a_container_by_its_configuration(config, cores):
    def imbalance(guest):
        cluster = snapshot(
            [guest, vm(101, "pve2")], resources=enrolled([guest]), crs={"ha": "static"}
        )
        return DirectLab(cluster).get("/cluster/ha/status/manager_status")["manager_status"][
            "imbalance"
        ]

    assert imbalance(ct(100, "pve1", maxcpu=16, config=config)) == imbalance(
        vm(100, "pve1", maxcpu=cores)
    )


def test_snippets_are_listed_only_to_who_may_allocate():
    lab, path = lab_with({}, source=HAS_HOOK), "/nodes/pve1/storage/local/content"
    assert [row["volid"] for row in lab.get(path, content="snippets")] == [HOOK]
    assert lab.send("GET", path, {"content": "snippets"}, "audit") == (200, {"data": []})


def test_the_api_tells_of_each_obstacle_in_the_snapshot():
    iso = {"ide2": "local:iso/a.iso,media=cdrom"}
    keys = {**VGPU, **job(last_sync=0, fail_count=31), "cpu_models": [MODEL]}
    source = {"mdev": {"gpu": {"a": 3}}, "inactive_storage": ["nas"]}
    lab = lab_with(source=source, guest={"snapshots": {"s1": iso}}, **keys)
    [state] = lab.get("/nodes/pve1/replication")
    assert (state["last_sync"], state["fail_count"], "error" in state) == (0, 31, True)
    assert "last_sync" not in lab.get("/cluster/replication")[0]
    assert [row["available"] for row in lab.get("/nodes/pve1/hardware/pci/gpu/mdev")] == [3]
    assert lab.get("/cluster/qemu/custom-cpu-models") == [MODEL]
    assert [row["name"] for row in lab.get("/nodes/pve1/qemu/100/snapshot")] == ["s1", "current"]
    assert lab.get("/nodes/pve1/qemu/100/config", snapshot="s1")["ide2"] == iso["ide2"]
    listed = lab.get("/cluster/resources", type="storage")
    assert [row["id"] for row in listed if row["status"] == "unknown"] == ["storage/pve1/nas"]
