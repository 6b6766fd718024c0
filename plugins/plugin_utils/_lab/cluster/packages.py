"""A node's packages: pve-manager and the kernel that comes with it."""

from __future__ import annotations

from typing import NamedTuple

from ....module_utils._model.phrases import dotted
from .releases import RULES, in_full, kernel_of
from .system import System
from .world import EVERY, Host, Refusal, World


class Package(NamedTuple):
    name: str
    installed: str
    candidate: str


def packages(world: World, host: Host) -> list[Package]:
    """The repositories of an 8.x node hold no 9.x."""
    offered = in_full(world.settings.upgrade_to) if host.version >= RULES else host.version
    versions = host.version, max(offered, host.version)
    return [
        Package("pve-manager", *map(dotted, versions)),
        Package("proxmox-default-kernel", *(kernel_of(v).removesuffix("-pve") for v in versions)),
    ]


def upgradable(world: World, host: Host) -> list[Package]:
    return [package for package in packages(world, host) if package.installed != package.candidate]


def upgrade(world: World, host: Host) -> list[Package]:
    """It dies with the SSH session that it runs in."""
    pending, system = upgradable(world, host), host.system
    if pending and not system.half_configured:
        system.upgraded_from = system.upgraded_from or host.version
        host.version = in_full(world.settings.upgrade_to)
        dropped = dropped_session(world, host)
        system.half_configured = bool(dropped) or world.suffers("upgrade-fails", host.name)
        if dropped:
            raise dropped
    return pending


def dropped_session(world: World, host: Host) -> Refusal | None:
    """`ssh-drops` strikes once, in the middle of a long command."""
    if not world.suffers("ssh-drops", host.name):
        return None
    world.troubles -= {("ssh-drops", host.name), ("ssh-drops", EVERY)}
    return Refusal(f"Connection to {host.name} closed by remote host", 595)


def start_system(host: Host) -> None:
    """A pin for the next boot beats the lasting one, and is used up."""
    old = host.system
    host.kernel = old.next_boot_kernel or old.pinned_kernel or kernel_of(host.version)
    host.system = System(half_configured=old.half_configured, pinned_kernel=old.pinned_kernel)


def installed_kernels(host: Host) -> list[str]:
    kept = [host.kernel, host.system.pinned_kernel, host.system.next_boot_kernel]
    return list(dict.fromkeys([*filter(None, kept), kernel_of(host.version)]))
