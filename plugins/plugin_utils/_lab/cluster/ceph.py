"""Ceph on the cluster's own nodes: one OSD on each, and a monitor on the first three."""

from __future__ import annotations

from .world import EVERY, Host, Refusal, World

FLAGS = (
    *("nobackfill", "nodeep-scrub", "nodown", "noin", "noout", "norebalance", "norecover"),
    *("noscrub", "notieragent", "noup", "pause"),
)
_RECOVERY_SECONDS = 30


def check_answers(world: World) -> None:
    if world.ceph == "absent":
        raise Refusal("binary not installed: /usr/bin/ceph-mon")
    once = world.suffers("ceph-times-out")
    world.troubles.discard(("ceph-times-out", EVERY))
    if once or world.ceph == "unknown" or not world.quorate:
        raise Refusal("got timeout")


def versions(host: Host) -> tuple[str, str]:
    """Of its packages and of its daemons, which an upgrade does not restart."""
    installed, running = host.version, host.system.upgraded_from or host.version
    return f"19.2.{installed[1]}", f"19.2.{running[1]}"


def monitors(world: World) -> list[str]:
    return list(world.hosts)[:3]


def osds_down(world: World) -> list[int]:
    return [host.number - 1 for host in world.hosts.values() if host.name not in world.members]


def degraded(world: World) -> bool:
    catching_up = any(world.now - host.booted < _RECOVERY_SECONDS for host in world.hosts.values())
    return world.ceph == "unhealthy" or catching_up or bool(osds_down(world))


def may_stop(world: World) -> bool:
    return world.ceph != "unsafe" and not degraded(world)


def set_flag(world: World, flag: str, on: bool) -> None:
    check_answers(world)
    world.ceph_flags = world.ceph_flags | {flag} if on else world.ceph_flags - {flag}
