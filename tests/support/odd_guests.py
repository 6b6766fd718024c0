"""Parts for clusters whose guests cannot run just anywhere."""

from support.audited import NOW

V2 = "lm pni ssse3 sse4_1 sse4_2 popcnt aes"
V3 = f"{V2} avx avx2 bmi1 bmi2 f16c fma abm movbe xsave rdrand"
V4 = f"{V3} avx512f avx512bw avx512cd avx512dq avx512vl"
STORAGE = [
    {"storage": "nas", "type": "nfs", "server": "192.0.2.50", "content": "images,iso,snippets"},
    {"storage": "local", "type": "dir", "content": "iso,snippets"},
    {"storage": "thin", "type": "lvmthin", "content": "images,rootdir"},
    {"storage": "zfs", "type": "zfspool", "content": "images,rootdir"},
    {"storage": "btrfs", "type": "btrfs", "content": "images,rootdir"},
]


def cpu(flags, vendor="GenuineIntel", model=None):
    """A node's keys. Other flags make another model, unless one is named."""
    model = model or f"{vendor} with {len(flags.split())} flags"
    return {"cpuinfo": {"model": model, "vendor": vendor, "flags": flags}}


def job(vmid, target, number=0, **state):
    return {
        "id": f"{vmid}-{number}",
        "guest": vmid,
        "target": target,
        "last_sync": NOW - 60,
        **state,
    }


def mapping(name, live=False, **entries):
    lines = [f"node={n},path=0000:4{i}:00.0" for n, many in entries.items() for i in range(many)]
    return {"id": name, "map": lines, **({"live-migration-capable": 1} if live else {})}
