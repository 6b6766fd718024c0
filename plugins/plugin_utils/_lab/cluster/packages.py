"""A node's packages: pve-manager and the kernel that comes with it."""

from __future__ import annotations

from typing import NamedTuple

from ....module_utils._model.phrases import dotted
from .releases import RULES, in_full, kernel_of
from .world import Host, World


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
    if pending := upgradable(world, host):
        host.version = in_full(world.settings.upgrade_to)
    return pending


def installed_kernels(host: Host) -> list[str]:
    return list(dict.fromkeys([host.kernel, kernel_of(host.version)]))
