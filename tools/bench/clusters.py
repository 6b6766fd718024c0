"""Large, believable snapshots. The same arguments always give the same snapshot."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping, Sequence
from typing import Any

from ansible_collections.evenkeel.pve.plugins.module_utils._model.history import pack_column

Row = dict[str, Any]

GIB = 2**30
NOW = 1_780_000_200
DAY = 86_400
FRAMES = {"day": (60, 1440), "week": (1800, 336)}  # step, samples
HOST_CORES, HOST_MEMORY = 0.5, 4 * GIB


def big_snapshot(
    nodes: int = 32,
    guests: int = 5000,
    *,
    crs: Mapping[str, object] | None = None,
    history: bool = False,
    seed: int = 1,
) -> Row:
    """Unequal nodes, a lopsided load, a fifth of the guests under rules, a few outside HA.

    The balancer is on in dynamic mode, with a threshold and a margin that let it move.
    """
    rng = random.Random(seed)
    names = [f"pve{number}" for number in range(1, nodes + 1)]
    scales = [rng.choice((1, 1, 1.5, 2)) for _name in names]
    crowding = [scale * rng.uniform(0.4, 1.6) for scale in scales]
    homes = rng.choices(names, crowding, k=guests)
    guest_rows = [_guest(rng, 100 + index, home) for index, home in enumerate(homes)]
    enrolled = [guest for guest in guest_rows if rng.random() < 0.95]
    rules = _rules(rng, enrolled, names)
    per_scale = guests / sum(scales)
    node_rows = [
        _node(rng, name, scale * per_scale, [g for g in guest_rows if g["node"] == name])
        for name, scale in zip(names, scales, strict=True)
    ]
    if history:
        _add_history(rng, node_rows, guest_rows)
    return {
        "name": "bench",
        "time": NOW,
        "quorate": True,
        "nodes": node_rows,
        "guests": guest_rows,
        "crs": {
            "ha": "dynamic",
            "ha-auto-rebalance": 1,
            "ha-auto-rebalance-threshold": 2,
            "ha-auto-rebalance-margin": 0,
            **(crs or {}),
        },
        "resources": [
            {"sid": _sid(guest), "state": "started" if guest["mem"] else "stopped"}
            for guest in enrolled
        ],
        "rules": rules,
        "storage": [{"storage": "shared", "type": "nfs", "shared": 1, "content": "images,rootdir"}],
    }


def _sid(guest: Row) -> str:
    return f"{'ct' if guest['type'] == 'lxc' else 'vm'}:{guest['vmid']}"


def _guest(rng: random.Random, vmid: int, node: str) -> Row:
    container, running = rng.random() < 0.15, rng.random() < 0.95
    role = rng.choice(("web", "app", "cache", "batch", "ci"))
    maxmem = rng.choice((1, 2, 2, 4, 4, 8, 16, 32)) * GIB
    if container:
        config = {"rootfs": f"shared:{vmid}/vm-{vmid}-disk-0.raw,size=8G"}
    else:
        config = {"scsi0": f"shared:{vmid}/vm-{vmid}-disk-0.qcow2,size=32G", "cpu": "x86-64-v3"}
    return {
        "vmid": vmid,
        "type": "lxc" if container else "qemu",
        "name": f"{role}-{vmid}",
        "tags": f"{role};{rng.choice(('prod', 'prod', 'noncritical'))}",
        "node": node,
        "status": "running" if running else "stopped",
        "maxcpu": rng.choice((1, 2, 2, 4, 4, 8)),
        "maxmem": maxmem,
        "cpu": round(rng.betavariate(1.2, 5), 4) if running else 0,
        "mem": int(maxmem * rng.uniform(0.3, 0.9)) if running else 0,
        "config": {**config, "net0": "bridge=vmbr0"},
    }


def _node(rng: random.Random, name: str, fair_share: float, guests: Sequence[Row]) -> Row:
    maxcpu = 8 * math.ceil(fair_share / 4)
    # Like real nodes, no two report quite the same memory.
    maxmem = 32 * GIB * math.ceil(fair_share / 2) - rng.randrange(GIB)
    return {
        "node": name,
        "status": "online",
        "version": "9.2.6",
        "maxcpu": maxcpu,
        "maxmem": maxmem,
        "cpu": (HOST_CORES + sum(guest["cpu"] * guest["maxcpu"] for guest in guests)) / maxcpu,
        "mem": HOST_MEMORY + sum(guest["mem"] for guest in guests),
        "bridges": ["vmbr0"],
    }


def _rules(rng: random.Random, enrolled: Sequence[Row], nodes: Sequence[str]) -> list[Row]:
    """For each 100 guests a pair, three kept apart and 15 on some nodes, placed to obey."""
    free = rng.sample(enrolled, len(enrolled))
    rules = []
    for number in range(len(enrolled) // 100 if len(nodes) > 3 else 0):
        pair, trio, bound = ([free.pop() for _guest in range(size)] for size in (2, 3, 15))
        pair[1]["node"] = pair[0]["node"]
        for guest, node in zip(trio, rng.sample(nodes, 3), strict=True):
            guest["node"] = node
        allowed = rng.sample(nodes, max(3, len(nodes) // 4))
        for guest in bound:
            guest["node"] = rng.choice(allowed)
        for name, members, keys in (
            ("together", pair, {"type": "resource-affinity", "affinity": "positive"}),
            ("apart", trio, {"type": "resource-affinity", "affinity": "negative"}),
            ("nodes", bound, {"type": "node-affinity", "nodes": ",".join(allowed), "strict": 1}),
        ):
            resources = ",".join(map(_sid, members))
            rules.append({"rule": f"{name}-{number}", "resources": resources, **keys})
    return rules


def _add_history(rng: random.Random, nodes: Sequence[Row], guests: Sequence[Row]) -> None:
    """Each guest swings once a day around its present load; a node's guests peak together."""
    peak_hours = {node["node"]: rng.uniform(0, 24) for node in nodes}
    for frame, (step, samples) in FRAMES.items():
        start = NOW - step * samples
        for node in nodes:
            phase = peak_hours[node["node"]] / 24
            wave = [math.cos(math.tau * (time / DAY - phase)) for time in range(start, NOW, step)]
            cores = [HOST_CORES] * samples
            for guest in (guest for guest in guests if guest["node"] == node["node"]):
                level, swing = guest["cpu"], rng.uniform(0, 0.8)
                cpu = [min(level * (1 + swing * high) * rng.uniform(0.8, 1.2), 1) for high in wave]
                cores = [sum_ + own * guest["maxcpu"] for sum_, own in zip(cores, cpu, strict=True)]
                _record(guest, frame, start, cpu=cpu, mem=[guest["mem"]] * samples)
            cpu = [used / node["maxcpu"] for used in cores]
            used, total = [node["mem"]] * samples, [node["maxmem"]] * samples
            _record(node, frame, start, cpu=cpu, memused=used, memtotal=total)


def _record(row: Row, frame: str, start: int, **columns: Sequence[float]) -> None:
    packed = {key: pack_column(samples) for key, samples in columns.items()}
    series = {"start": start, "step": FRAMES[frame][0], "columns": packed}
    row.setdefault("history", {})[frame] = series
