"""Why a guest fails to move or to start. HA checks none of this before it tries."""

from __future__ import annotations

from ipaddress import ip_address, ip_network

from . import devices, processors, snippets, volumes
from .healthy import bridges_of
from .world import Host, Machine, World


def bridges_on(world: World, node: str) -> set[str]:
    host = world.hosts[node]
    if host.spec.bridges is not None:
        return set(host.spec.bridges)
    rows = host.spec.network or ()
    kinds = ("bridge", "OVSBridge", "vnet")
    return {row["iface"] for row in rows if row.get("type") in kinds} | host.vnets.keys()


def lock_fault(guest: Machine) -> str | None:
    return guest.lock and f"{'CT' if guest.spec.is_container else 'VM'} is locked ({guest.lock})"


def move_refusal(world: World, guest: Machine, target: str) -> str | None:
    """What Proxmox finds before it starts a task."""
    missing = [] if guest.spec.is_container else volumes.missing_storages(world, guest, target)
    return lock_fault(guest) or next(
        (volumes.storage_fault(world, s, target) for s in missing), None
    )


def move_obstacle(world: World, guest: Machine, target: str, *, force: bool) -> str | None:
    """A guest that moves offline meets the rest only when it starts there."""
    host = world.hosts[target]
    return (
        _network_fault(world, host)
        or volumes.move_fault(world, guest, target)
        or devices.move_fault(world, guest, target, force=force)
        or (_unmet_need(world, guest, host, live=True) if guest.running else None)
    )


def start_obstacle(world: World, guest: Machine) -> str | None:
    if world.suffers("start-fails", guest.spec.sid):
        return "start failed: exit code 1"
    if guest.spec.template:
        return "you can't start a vm if it's a template"
    host = world.hosts[guest.node]
    return volumes.start_fault(world, guest) or _unmet_need(world, guest, host, live=False)


def _unmet_need(world: World, guest: Machine, host: Host, *, live: bool) -> str | None:
    return (
        processors.fault(world, guest, host, live=live)
        or snippets.fault(world, guest, host.name, cold=not live)
        or devices.start_fault(world, guest, host.name)
        or _bridge_fault(world, guest, host.name)
        or _memory_fault(world, guest, host)
    )


def _bridge_fault(world: World, guest: Machine, node: str) -> str | None:
    # A bridge that its first node lacks too is a gap in the snapshot, not in the cluster.
    needed = bridges_of(guest.spec) & bridges_on(world, guest.spec.node)
    missing = sorted(needed - bridges_on(world, node))
    return f"bridge '{missing[0]}' does not exist" if missing else None


def _memory_fault(world: World, guest: Machine, host: Host) -> str | None:
    """Proxmox does not check; the kernel ends a process. The ZFS cache gives way first."""
    if not world.counts_memory:
        return None
    coming = {guest, *world.arriving(host.name)}
    needed = sum(one.memory_at(world.now) for one in coming)
    used = world.usage(host)[1] - (host.spec.arcsize or 0)
    return "killed: the node is out of memory" if used + needed > host.maxmem else None


def _network_fault(world: World, target: Host) -> str | None:
    cidr = world.options.get("migration", {}).get("network")
    if not cidr:
        return None
    addresses = {
        ip_address(str(row[key]).partition("/")[0])
        for row in target.spec.network or ()
        for key in ("address", "address6", "cidr", "cidr6")
        if row.get(key)
    }
    count = sum(address in ip_network(cidr, strict=False) for address in addresses)
    found = "multiple, different, IP addresses" if count else "no IP address"
    return None if count == 1 else f"{found} configured on '{target.name}' for network '{cidr}'"
