"""The whole monitor playbook against a lab of 32 nodes and 5,000 guests, with a policy."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

from .audit_playbook import big_lab, watch_playbook

MOST_SECONDS = 30
POLICY = {"resources": [{"guests": ["all"]}], "quiet_hours": ["22:00-06:00"]}


def run() -> bool:
    if not Path("/proc/net/tcp").exists():
        print("  The monitor playbook is measured through Linux's /proc: left out here.")
        return True
    variables = json.dumps({"evenkeel_policy": POLICY, "monitor_textfile": "bench.prom"})
    with tempfile.TemporaryDirectory() as scratch, big_lab(Path(scratch)) as environment:
        seen = watch_playbook(Path(scratch), environment, "evenkeel.pve.monitor", "-e", variables)
        text = Path(scratch, "bench.prom").read_text()
    for name in ("node_loss_survived", "policy_drift_writes", "balancer_moves_last_hour"):
        if f"\nevenkeel_{name}{{" not in text:
            raise RuntimeError(f"The metric {name} was left out, so the time says too little.")
    met = seen.seconds < MOST_SECONDS
    name, missed = "monitor playbook: wall time", "" if met else "   MISSED"
    print(f"  {name:48} {seen.seconds:7.0f} s   target {MOST_SECONDS}{missed}")
    print(f"  It took {seen.cpu_seconds:.0f} s of CPU, lab aside, and {seen.mebibytes:.0f} MiB.")
    return met
