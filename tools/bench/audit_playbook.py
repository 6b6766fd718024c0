"""The whole audit playbook against a lab of 32 nodes and 5,000 guests, watched through /proc."""

from __future__ import annotations

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from .clusters import big_snapshot

LAB = "ansible_collections.evenkeel.pve.plugins.plugin_utils._lab"
MOST_SECONDS, MOST_MIB, MOST_CONNECTIONS, LONGEST_SILENCE = 120, 1024, 8, 30
SAMPLE_SECONDS = 0.2
_ESTABLISHED = "01"


@dataclass
class Watched:
    seconds: float = 0
    cpu_seconds: float = 0
    mebibytes: float = 0
    connections: int = 0
    spoke_at: list[float] = field(default_factory=lambda: [0.0])


def run() -> bool:
    if not Path("/proc/net/tcp").exists():
        print("  The audit playbook is measured through Linux's /proc: left out here.")
        return True
    with tempfile.TemporaryDirectory() as scratch, big_lab(Path(scratch)) as variables:
        seen = watch_playbook(Path(scratch), variables, "evenkeel.pve.audit")
        page = next(Path(scratch).glob("evenkeel-output/*/report.html")).stat().st_size
    silence = max(later - earlier for earlier, later in pairwise([*seen.spoke_at, seen.seconds]))
    figures = [
        ("wall time", seen.seconds, "s", MOST_SECONDS),
        ("peak memory of all its processes", seen.mebibytes, "MiB", MOST_MIB),
        ("connections at once", seen.connections, "", MOST_CONNECTIONS),
        ("longest silence", silence, "s", LONGEST_SILENCE),
    ]
    for name, value, unit, most in figures:
        missed = "" if 0 < value <= most else "   MISSED"
        print(f"  {f'audit playbook: {name}':48} {value:7.0f} {unit:3} target {most}{missed}")
    print(f"  It took {seen.cpu_seconds:.0f} s of CPU, lab aside. Report: {page / 2**20:.1f} MiB.")
    return all(0 < value <= most for _name, value, _unit, most in figures)


@contextmanager
def big_lab(scratch: Path) -> Iterator[dict[str, str]]:
    snapshot, ready = scratch / "cluster.json", scratch / "lab" / "env.json"
    snapshot.write_text(json.dumps(big_snapshot(32, 5000)))
    options = ["--cluster", str(snapshot), "--dir", str(ready.parent), "--round-seconds", "0"]
    with subprocess.Popen([sys.executable, "-m", LAB, *options], stdout=subprocess.DEVNULL) as lab:
        try:
            while not ready.exists():
                if lab.poll() is not None:
                    raise RuntimeError("The lab did not start.")
                time.sleep(SAMPLE_SECONDS)
            yield json.loads(ready.read_text())
        finally:
            lab.terminate()


def watch_playbook(scratch: Path, variables: dict[str, str], *arguments: str) -> Watched:
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PROXMOX_")}
    log, seen, printed = scratch / "playbook.log", Watched(), 0
    began, cpu_before = time.monotonic(), _cpu_of_children()
    with log.open("w") as output:
        playbook = subprocess.Popen(
            ["ansible-playbook", "-i", "localhost,", *arguments],
            cwd=scratch,
            env=inherited | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    while playbook.poll() is None:
        seen.mebibytes = max(seen.mebibytes, _resident_kibibytes(playbook.pid) / 1024)
        seen.connections = max(seen.connections, _connections_to(int(variables["PROXMOX_PORT"])))
        if log.stat().st_size > printed:
            printed = log.stat().st_size
            seen.spoke_at.append(time.monotonic() - began)
        time.sleep(SAMPLE_SECONDS)
    seen.seconds, seen.cpu_seconds = time.monotonic() - began, _cpu_of_children() - cpu_before
    if playbook.returncode:
        raise RuntimeError(f"The playbook failed:\n{log.read_text()}")
    return seen


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _resident_kibibytes(pid: int) -> int:
    """The peak of each live process in the tree, so that a spike between samples counts too."""
    total = 0
    with suppress(OSError):  # it has just ended
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
        total = int(peak[1]) if peak else 0
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(_resident_kibibytes(int(child)) for child in children.read_text().split())
    return total


def _connections_to(port: int) -> int:
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return len({r[1] for r in rows if r[2].endswith(f":{port:04X}") and r[3] == _ESTABLISHED})
