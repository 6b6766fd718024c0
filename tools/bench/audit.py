"""The audit filter at 32 nodes and 5,000 guests, reading the snapshot included."""

from __future__ import annotations

from functools import partial

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit

from .clusters import big_snapshot
from .timing import RECOVERY_ROUND, faster_than_proxmox

BALANCERS: dict[str, dict[str, object]] = {
    "off": {"ha-auto-rebalance": 0},
    "stalled": {"ha-auto-rebalance-margin": 10},
    "moving, bruteforce": {},
    "moving, topsis": {"ha-auto-rebalance-method": "topsis"},
}


def run() -> bool:
    met = []
    for label, crs in BALANCERS.items():
        work = partial(audit, big_snapshot(crs=crs))
        losses = work()["failover"].values()
        if len(losses) != 32 or not all(loss["recovered"] for loss in losses):
            raise RuntimeError("Every node's guests must be recovered, or there is less to time.")
        met.append(
            faster_than_proxmox(f"audit, balancer {label}", work, 32 * RECOVERY_ROUND, 10, 3)
        )
    return all(met)
