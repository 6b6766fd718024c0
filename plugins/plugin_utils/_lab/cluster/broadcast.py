"""What pvestatd last told the cluster. The lists show this, not what is true now."""

from __future__ import annotations

from .world import Host, Listing, Machine, World

KEPT_SECONDS = 300


def send(world: World) -> None:
    senders = {name for name, host in world.hosts.items() if _sends(world, host)}
    for name in senders:
        host = world.hosts[name]
        host.heard, host.heard_boot = world.now, host.booted
    for guest in [guest for guest in world.changed if guest.node in senders]:
        guest.listing = _listing(world, guest)
        world.changed.remove(guest)


def of_node(world: World, host: Host, asked: Host) -> int | None:
    """The time of the figures that the asked node holds; None once they have expired."""
    if asked.isolated and host is asked:
        return world.now
    return _kept(world, host.heard, asked)


def of_guest(world: World, guest: Machine, asked: Host) -> tuple[Listing, int] | None:
    if asked.isolated and guest.node == asked.name:
        return _listing(world, guest), world.now
    listing = guest.listing
    time = listing and _kept(world, listing.until or listing.sender.heard, asked)
    return (listing, time) if listing and time else None


def _kept(world: World, time: int, asked: Host) -> int | None:
    time = min(time, asked.heard) if asked.isolated else time
    return time if world.now - time <= KEPT_SECONDS else None


def _sends(world: World, host: Host) -> bool:
    return host.name in world.members and not world.suffers("stats-stop", host.name)


def _listing(world: World, guest: Machine) -> Listing:
    return Listing(world.hosts[guest.node], guest.spec, guest.status, guest.started)
