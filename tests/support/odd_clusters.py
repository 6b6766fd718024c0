"""Random clusters of unlike nodes, whose guests run where they are and perhaps nowhere else."""

from support.audited import apart, container, guest, rule, together, wired
from support.clusters import GIB, enrolled, sid, snapshot
from support.odd_guests import STORAGE, V2, V3, V4, cpu, mapping

HOOK = "local:snippets/boot"
MODELS = [{"cputype": "custom-fast", "reported-model": "kvm64", "flags": "+avx2"}]
PROCESSORS = [cpu(V2), cpu(V3), cpu(f"{V3} pti", model="Twin"), cpu(V4), cpu(V4, "AuthenticAMD")]
ISO = "local:iso/debian.iso,media=cdrom"


def odd_cluster(rng):
    nodes = [_node(rng, number) for number in range(1, rng.randint(3, 4) + 1)]
    names = [node["node"] for node in nodes]
    entries = {name: rng.choice([0, 1, 1, 2]) for name in names}
    free, guests, jobs = dict(entries), [], []
    for vmid in range(100, 100 + rng.randint(7, 11)):
        home = rng.choice([*nodes, nodes[0]])
        make = container if rng.random() < 0.2 else guest
        choices = _container_lines(vmid) if make is container else _vm_lines(vmid, home, free)
        config = rng.choice(choices) if rng.random() < 0.6 else {}
        free[home["node"]] -= config.get("hostpci0") == "mapping=gpu"
        size = rng.choice([2, 4, 6]) * GIB
        keys = {"maxmem": size, "mem": size // rng.choice([1, 4]), "cpu": rng.random() / 2}
        keys |= {"memhost": size} if make is guest else {}
        if config.get("parent") == "with-image":
            keys["snapshots"] = {"with-image": {"ide2": ISO}}
        guests.append(make(vmid, home["node"], config, **keys))
        if rng.random() < (0.7 if "zfs:" in str(config) else 0.15):
            targets = [name for name in names if name != home["node"] and rng.random() < 0.8]
            jobs += [_job(rng, vmid, number, target) for number, target in enumerate(targets)]
    for node in nodes:
        here = [one for one in guests if one["node"] == node["node"]]
        taken = sum(one.get("memhost", one["mem"]) for one in here) + node["arcsize"]
        node["mem"] = taken + GIB
        node["maxmem"] = max(node["maxmem"], node["mem"] + 2 * GIB)
        if rng.random() < (0.1 if here else 0.5):
            node["inactive_storage"] = ["nas"]
    managed = [one for one in guests if rng.random() < 0.85]
    return snapshot(
        guests,
        nodes,
        crs={"ha": rng.choice(["dynamic", "static", "basic"])},
        resources=enrolled(managed),
        rules=_rules(rng, managed, names),
        storage=[*STORAGE, {"storage": "san", "type": "lvm", "shared": 1, "nodes": "pve1,pve2"}],
        mappings={
            "pci": [
                mapping("gpu", live=True, **entries),
                mapping("grid", live=True, **dict.fromkeys(names, 1)),
            ]
        },
        replication=jobs,
        cpu_models=MODELS,
        options={"migration": {"network": rng.choice([*["203.0.113.0/24"] * 9, "198.18.0.0/24"])}},
    )


def _node(rng, number):
    name = f"pve{number}"
    hosts = [number] if number == 1 else rng.choice([*[[number]] * 8, [], [number, 100 + number]])
    extra = [
        {"iface": f"ib{host}", "type": "eth", "cidr": f"203.0.113.{host}/24"} for host in hosts
    ]
    extra += [{"iface": "vmbr1", "type": "bridge"}] * (rng.random() < 0.7)
    return wired(
        name,
        **rng.choice(PROCESSORS),
        network=[*wired(name)["network"], *extra],
        maxcpu=rng.choice([8, 16, 16]),
        maxmem=rng.choice([16, 32, 64]) * GIB,
        arcsize=rng.choice([0, 0, 8]) * GIB,
        snippets={"local": [HOOK] * (rng.random() < 0.6)},
        mdev={"grid": {"q4": rng.randint(0, 1)}},
    )


def _vm_lines(vmid, home, free):
    flags, on_zfs = home["cpuinfo"]["flags"], {"scsi0": f"zfs:vm-{vmid}-disk-0,size=1G"}
    has_hook, drive = home["snippets"]["local"], f"zfs:vm-{vmid}-cloudinit,media=cdrom"
    possible = [
        ({"cpu": "host"}, True),
        ({"cpu": "x86-64-v3"}, "avx2" in flags),
        ({"cpu": "x86-64-v4"}, "avx512f" in flags),
        ({"cpu": "Haswell"}, "avx2" in flags and home["cpuinfo"]["vendor"] == "GenuineIntel"),
        ({"cpu": "custom-fast"}, "avx2" in flags),
        ({"sockets": 2, "cores": 6, "vcpus": 2}, home["maxcpu"] > 12),
        ({"hookscript": HOOK}, has_hook),
        ({"cicustom": f"user={HOOK}", "ide2": drive}, has_hook),
        ({"hostpci0": "mapping=gpu"}, free[home["node"]]),
        ({"hostpci0": "mapping=grid,mdev=q4"}, True),
        ({"usb0": "host=1-2"}, True),
        ({"net1": "virtio,bridge=vmbr1"}, "vmbr1" in str(home["network"])),
        ({"scsi1": f"san:vm-{vmid}-disk-1"}, home["node"] in ("pve1", "pve2")),
        ({"parent": "with-image"}, True),
        ({"affinity": "10-11"}, home["maxcpu"] > 12),
        ({"scsi1": f"thin:vm-{vmid}-disk-1,shared=1"}, True),
        ({"scsi1": "zfs:vm-900-disk-0"}, True),
        (on_zfs, True),
        ({**on_zfs, "parent": "old"}, True),
    ]
    return [config for config, runs_there in possible if runs_there]


def _container_lines(vmid):
    return [
        {"dev0": "/dev/net/tun"},
        {"dev0": "/dev/ttyUSB0"},
        {"mp0": "/mnt/pve/nas/media,mp=/media"},
        {"mp0": "/mnt/pve/nas/media,mp=/media,shared=1"},
        {"lxc": [["lxc.mount.entry", "/dev/dri dev/dri none bind"]]},
        {"lxc": [["lxc.mount.entry", "/dev/dri dev/dri none bind,optional"]]},
        {"lxc": [["lxc.mount.entry", "/dev/kmsg dev/kmsg none bind"]]},
        {"lxc": [["lxc.mount.entry", "/mnt/pve/nas/media media none bind"]]},
        {"rootfs": f"zfs:subvol-{vmid}-disk-0,size=1G", "parent": "old"},
        {"rootfs": f"thin:vm-{vmid}-disk-0,size=1G", "parent": "old"},
    ]


def _job(rng, vmid, number, target):
    state = rng.choice([{}, {}, {}, {"last_sync": 0, "fail_count": 9}, {"fail_count": 1}])
    state = rng.choice([*[state] * 6, {"disable": 1}])
    return {"id": f"{vmid}-{number}", "guest": vmid, "target": target, **state}


def _rules(rng, managed, names):
    """All of them hold at the start."""
    one, two, three, *_others = rng.sample(managed, len(managed))
    pair = (together if one["node"] == two["node"] else apart)("pair", sid(one), sid(two))
    nodes = ",".join(sorted({three["node"], rng.choice(names)}))
    home = rule("home", [sid(three)], nodes=nodes, strict=1)
    return [entry for entry in (pair, home) if rng.random() < 0.6]
