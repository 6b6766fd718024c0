"""The few files of a node that maintenance work looks at."""

from __future__ import annotations

import json
import uuid

from ..cluster.packages import installed_kernels
from ..cluster.world import Host, World


def files_of(world: World, host: Host) -> dict[str, str]:
    kernels = installed_kernels(host)
    boot_id = uuid.uuid5(uuid.NAMESPACE_DNS, f"{host.name}.{host.booted}")
    restart = (
        ("/run/reboot-required", "/var/run/reboot-required") if host.system.upgraded_from else ()
    )
    return {
        "/etc/hostname": f"{host.name}\n",
        "/etc/pve/.members": json.dumps(_members(world, host)) + "\n",
        "/etc/pve/.vmlist": json.dumps(_guest_list(world)) + "\n",
        "/proc/sys/kernel/random/boot_id": f"{boot_id}\n",
        "/proc/uptime": f"{world.now - host.booted}.00 0.00\n",
        "/sbin/shutdown": "",
        **{f"/boot/vmlinuz-{kernel}": "" for kernel in kernels},
        **dict.fromkeys(restart, "*** System restart required ***\n"),
    }


def _guest_list(world: World) -> dict[str, object]:
    """Every guest, whoever may see it in the API."""
    ids = {
        guest.spec.vmid: {"node": guest.node, "type": guest.spec.type, "version": 1}
        for guest in world.guests.values()
    }
    return {"version": len(ids) + 1, **({"ids": ids} if ids else {})}


def _members(world: World, host: Host) -> dict[str, object]:
    size, seen = len(world.hosts), world.seen_from(host)
    cluster = {"name": world.origin.name, "version": size, "nodes": size}
    return {
        "nodename": host.name,
        "version": size,
        "cluster": {**cluster, "quorate": int(host.name in world.quorate)},
        "nodelist": {
            name: {"id": other.number, "online": int(name in seen), "ip": other.spec.ip}
            for name, other in world.hosts.items()
        },
    }
