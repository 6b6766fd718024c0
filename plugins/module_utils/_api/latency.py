"""QEMU's disk counters: the only storage latency that the API offers."""

from __future__ import annotations

from .._model.activity import DiskCounters
from .._model.cluster import Guest
from .client import Client


def read_disk_counters(client: Client, vm: Guest) -> DiskCounters | None:
    status = client.get("nodes", vm.node, "qemu", str(vm.vmid), "status", "current")
    drives = list((status.get("blockstat") or {}).values())
    if not drives:
        return None

    def total(counter: str) -> int:
        return sum(
            int(drive.get(f"{way}_{counter}", 0)) for drive in drives for way in ("rd", "wr")
        )

    return DiskCounters(total("operations"), total("total_time_ns"))
