"""apt-get, dpkg and proxmox-boot-tool."""

from __future__ import annotations

from ..cluster import packages
from ..cluster.world import Host
from ..ha.stack import Stack
from .outcome import Outcome, fails, says

_APT_ERROR = 100


def apt(stack: Stack, host: Host, words: list[str]) -> Outcome:
    world = stack.world
    if "update" in words and world.suffers("repository-down", host.name):
        level, rc = ("E", _APT_ERROR) if "--error-on=any" in words else ("W", 0)
        return Outcome(rc, stderr=f"{level}: Failed to fetch the index of a repository\n")
    if not {"dist-upgrade", "full-upgrade", "upgrade"} & set(words):
        return says("Reading package lists... Done")
    if {"-s", "--simulate", "--dry-run", "--just-print"} & set(words):
        found = packages.upgradable(world, host)
    else:
        found = packages.upgrade(world, host)
        if host.system.half_configured:
            return fails("E: Sub-process /usr/bin/dpkg returned an error code (1)", _APT_ERROR)
    return says(
        f"{len(found)} upgraded, 0 newly installed, 0 to remove and 0 not upgraded.",
        *(f"Inst {name} [{old}] ({new} Proxmox:stable [all])" for name, old, new in found),
    )


def dpkg(_stack: Stack, host: Host, words: list[str]) -> Outcome:
    if "--configure" in words:
        host.system.half_configured = False
    if {"--audit", "-C"} & set(words) and host.system.half_configured:
        return says("The following packages are only half configured:", " pve-manager")
    return Outcome()


def boot_tool(_stack: Stack, host: Host, words: list[str]) -> Outcome:
    system, kernels = host.system, packages.installed_kernels(host)
    match words:
        case ["kernel", "pin", kernel, *_flags] if kernel not in kernels:
            return fails(f"E: no kernel image found in /boot for '{kernel}'")
        case ["kernel", "pin", kernel, "--next-boot"]:
            system.next_boot_kernel = kernel
        case ["kernel", "pin", kernel]:
            system.pinned_kernel = kernel
        case ["kernel", "unpin", "--next-boot"]:
            system.next_boot_kernel = None
        case ["kernel", "unpin"]:
            system.pinned_kernel = system.next_boot_kernel = None
        case ["kernel", "list"]:
            pins = {
                "Pinned kernel:": system.pinned_kernel,
                "Kernel pinned on next-boot:": system.next_boot_kernel,
            }
            return says(
                *("Manually selected kernels:", "None.", ""),
                *("Automatically selected kernels:", *kernels),
                *(f"\n{title}\n{kernel}" for title, kernel in pins.items() if kernel),
            )
    return Outcome()
