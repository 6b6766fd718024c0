"""The audit filter at 32 nodes and 5,000 guests, reading the snapshot included."""

from __future__ import annotations

from functools import partial

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit

from .clusters import big_snapshot
from .timing import RECOVERY_ROUND, faster_than_proxmox

POLICIES: dict[str, dict[str, object]] = {
    "off": {"crs": {"auto_rebalance": False}},
    "stalled": {"crs": {"margin": 10}},
    "moving, bruteforce": {"resources": [{"guests": ["all"]}]},
    "moving, topsis": {"crs": {"method": "topsis"}},
}


def run() -> bool:
    met, snapshot = [], big_snapshot()
    for label, policy in POLICIES.items():
        work = partial(audit, snapshot, policy)
        losses = work()["failover"].values()
        if len(losses) != 32 or not all(loss["recovered"] for loss in losses):
            raise RuntimeError("Every node's guests must be recovered, or there is less to time.")
        met.append(
            faster_than_proxmox(f"audit, balancer {label}", work, 32 * RECOVERY_ROUND, 10, 3)
        )
    return all(met)
