"""ha_policy beside community.proxmox, as whole playbook runs against the lab, and its growth."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy import desired, parse, plan

from ..other_collections import collection_path
from .clusters import big_snapshot
from .timing import cpu_seconds

Data = dict[str, Any]

LAB = "ansible_collections.evenkeel.pve.plugins.plugin_utils._lab"
USAGE = Path(__file__).with_name("usage.py")
ANSIBLE = "14.5.0"  # holds community.proxmox 2.0.0
TARGETS = {"first apply": 20, "unchanged": 25}
MOST_GROWTH = 12
REPEATS = 5


@dataclass(frozen=True, order=True)
class Cost:
    cpu: float  # of ansible-playbook and its modules, without the lab
    wall: float
    memory: int  # the largest process
    requests: int
    writes: int


def run() -> bool:
    return all([_beside_the_peer(), _growth()])


def _beside_the_peer() -> bool:
    snapshot, policy = _case(100)
    theirs = _two_runs(snapshot, policy, _their_tasks(policy))
    repeated = [_two_runs(snapshot, policy, _our_tasks()) for _run in range(REPEATS)]
    met = []
    for name, target in TARGETS.items():
        our, their = sorted(runs[name] for runs in repeated)[REPEATS // 2], theirs[name]
        for who, cost in (("community.proxmox", their), ("evenkeel.pve", our)):
            figures = f"{cost.cpu:6.2f} s CPU {cost.wall:7.2f} s wall {cost.requests:4} requests"
            print(f"  {f'100 resources, 20 rules, {name}':38} {who:18} {figures}")
        times = their.cpu / our.cpu
        figures = (
            f"{times:.1f} times as fast (target {target}), {their.wall / our.wall:.1f} by wall"
        )
        met.append(_say(figures, times >= target))
    return all(met)


def _growth() -> bool:
    cases = [_case(500), _case(5000)]
    figures = {**_whole_runs(cases), **_planning_alone(cases)}
    met = []
    for name, (small, large) in figures.items():
        growth = f"{small:7.3f} to {large:7.3f}: {large / small:4.1f}-fold (at most {MOST_GROWTH})"
        line = f"500 to 5,000 resources, {name:22} {growth}"
        met.append(_say(line, large / small <= MOST_GROWTH))
    return all(met)


def _whole_runs(cases: list[tuple[Data, Data]]) -> dict[str, list[float]]:
    runs = [_two_runs(snapshot, policy, _our_tasks()) for snapshot, policy in cases]
    figures = {}
    for name in TARGETS:
        figures[f"{name}, s CPU"] = [costs[name].cpu for costs in runs]
        figures[f"{name}, MiB"] = [costs[name].memory / 2**20 for costs in runs]
    return figures


def _planning_alone(cases: list[tuple[Data, Data]]) -> dict[str, list[float]]:
    """Ansible's start-up would hide its growth."""
    works = [partial(_plan, snapshot, policy) for snapshot, policy in cases]
    # The sizes take turns, as a shared machine's speed changes.
    turns = [[cpu_seconds(work, 1) for work in works] for _turn in range(15)]
    peaks = []
    for work in works:
        tracemalloc.start()
        work()
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
    seconds = [statistics.median(times) for times in zip(*turns, strict=True)]
    return {"planning alone, s CPU": seconds, "planning alone, MiB": peaks}


def _plan(snapshot: Data, policy: Data) -> None:
    have = parse_snapshot(snapshot)
    want = desired.desired_state(have, parse.parse_policy(policy))
    plan.plan_writes(have, want)
    plan.expected_moves(have, want)


def _say(figures: str, met: bool) -> bool:
    print(f"  {figures}{'' if met else '   MISSED'}", flush=True)
    return met


def _case(size: int) -> tuple[Data, Data]:
    """A resource for each VM, and a rule for every five."""
    snapshot = big_snapshot(5, size + 1)
    guests = [
        {**guest, "type": "qemu", "status": "running", "config": {}} for guest in snapshot["guests"]
    ]
    first, *sids = (f"vm:{guest['vmid']}" for guest in guests)
    rules: list[Data] = [
        {"name": f"rule-{start}", "type": "resource-affinity", "affinity": "negative"}
        if start % 10
        else {"name": f"rule-{start}", "type": "node-affinity", "nodes": ["pve1", "pve2"]}
        for start in range(0, size, 5)
    ]
    policy = {
        # Without a comment, community.proxmox writes every resource again on each run.
        "resources": [{"guests": [sid], "comment": f"guest {sid}"} for sid in sids],
        "rules": [{**rule, "resources": sids[5 * n : 5 * n + 3]} for n, rule in enumerate(rules)],
    }
    # With one resource the HA manager has run, so nobody has to wait for its first round.
    start = {"guests": guests, "crs": {}, "resources": [{"sid": first}], "rules": []}
    return {**snapshot, **start}, policy


def _our_tasks() -> list[Data]:
    return [{"evenkeel.pve.ha_policy": {"policy": "{{ lookup('evenkeel.pve.policy', 'p.json') }}"}}]


def _their_tasks(policy: Data) -> list[Data]:
    resource = {"name": "{{ item.guests[0] }}", "comment": "{{ item.comment }}"}
    keys = ("name", "type", "affinity", "nodes", "resources")
    rule = {key: f"{{{{ item.{key} | default(omit) }}}}" for key in keys}
    return [
        {
            f"community.proxmox.proxmox_cluster_ha_{section}": {**options, "state": "present"},
            "loop": policy[section],
        }
        for section, options in (("resources", resource), ("rules", rule))
    ]


def _two_runs(snapshot: Data, policy: Data, tasks: list[Data]) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as scratch, _lab(snapshot, Path(scratch)) as variables:
        play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks}
        Path(scratch, "play.json").write_text(json.dumps([play]))
        Path(scratch, "p.json").write_text(json.dumps(policy))
        costs = {name: _play(Path(scratch), variables) for name in TARGETS}
    writes = [cost.writes for cost in costs.values()]
    if writes != [len(policy["resources"]) + len(policy["rules"]), 0]:
        raise RuntimeError(f"The runs made {writes} writes, so their times say nothing.")
    return costs


def _play(directory: Path, variables: dict[str, str]) -> Cost:
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PROXMOX_")}
    peer = collection_path("community.proxmox", ANSIBLE)
    paths = os.pathsep.join([os.environ["ANSIBLE_COLLECTIONS_PATH"], str(peer)])
    log, output = directory / "lab" / "requests.jsonl", directory / "output.txt"
    earlier, began = log.stat().st_size if log.exists() else 0, time.monotonic()
    with output.open("w") as file:
        process = subprocess.run(
            [sys.executable, "-I", USAGE, "usage.json", "ansible-playbook", "play.json"],
            cwd=directory,
            env={**inherited, **variables, "ANSIBLE_COLLECTIONS_PATH": paths},
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        )
    wall = time.monotonic() - began
    if process.returncode:
        raise RuntimeError(output.read_text()[-2000:])
    methods = [json.loads(line)["method"] for line in log.read_bytes()[earlier:].splitlines()]
    cpu, memory = json.loads((directory / "usage.json").read_text())
    writes = len(methods) - methods.count("GET")
    return Cost(cpu, wall, memory, len(methods), writes)


@contextmanager
def _lab(snapshot: Data, directory: Path) -> Iterator[dict[str, str]]:
    cluster, ready = directory / "cluster.json", directory / "lab" / "env.json"
    cluster.write_text(json.dumps(snapshot))
    flags = ["--cluster", str(cluster), "--dir", str(ready.parent), "--round-seconds", "0"]
    with subprocess.Popen([sys.executable, "-m", LAB, *flags], stdout=subprocess.DEVNULL) as lab:
        try:
            while not ready.exists():
                if lab.poll() is not None:
                    raise RuntimeError("The lab did not start.")
                time.sleep(0.1)
            yield json.loads(ready.read_text())
        finally:
            lab.terminate()
