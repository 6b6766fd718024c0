"""The forecast filter at 32 nodes and 5,000 guests, reading the snapshot included."""

from __future__ import annotations

from functools import partial

from ansible_collections.evenkeel.pve.plugins.filter.forecast import forecast
from ansible_collections.evenkeel.pve.plugins.module_utils._model.scheduler.forecast import (
    lose_each,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot

from .clusters import big_snapshot
from .timing import BALANCING_ROUND, RECOVERY_ROUND, faster_than_proxmox


def run() -> bool:
    met = []
    for method, times in (("bruteforce", 5), ("topsis", 2)):
        snapshot = big_snapshot(crs={"ha-auto-rebalance-method": method})
        work = partial(forecast, snapshot, max_moves=1)
        if not work()["migrations"]:
            raise RuntimeError("The balancer must move a guest, or there is nothing to time.")
        label = f"forecast(max_moves=1), {method}"
        met.append(faster_than_proxmox(label, work, BALANCING_ROUND, times))
    losses = partial(lose_each, parse_snapshot(big_snapshot()))
    met.append(faster_than_proxmox("losing each node in turn", losses, 32 * RECOVERY_ROUND, 10, 3))
    return all(met)
