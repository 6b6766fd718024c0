"""The programs that a node of the lab knows. Each takes its words and tells its outcome."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ....module_utils._model.phrases import dotted
from ..cluster import ceph, packages, power
from ..cluster.releases import DISARM
from ..cluster.world import Host, Refusal
from ..ha.stack import Stack
from .files import files_of


class Outcome(NamedTuple):
    rc: int = 0
    stdout: str = ""
    stderr: str = ""


Program = Callable[[Stack, Host, list[str]], Outcome]


def _says(*lines: object) -> Outcome:
    return Outcome(stdout="".join(f"{line}\n" for line in lines))


def _fails(text: str, rc: int = 1) -> Outcome:
    return Outcome(rc, stderr=f"{text}\n")


def _ha_manager(stack: Stack, host: Host, words: list[str]) -> Outcome:
    quorate = host.name in stack.world.quorate
    match words:
        case ["status", *_rest]:
            services = sorted(stack.status.services.items())
            rows = (f"service {sid} ({one.node}, {one.state})" for sid, one in services)
            return _says(f"quorum {'OK' if quorate else 'lost'}", *rows)
        case ["crm-command", "node-maintenance", "enable" | "disable" as verb, node]:
            if node not in stack.world.hosts:
                return _fails(f"no such cluster node '{node}'", 255)
            command = [f"{verb}-node-maintenance", node]
        case ["crm-command", "disarm-ha", "freeze" | "ignore"] | ["crm-command", "arm-ha"] if (
            host.version >= DISARM
        ):
            command = words[1:]
        case ["migrate" | "relocate", _sid, _node]:
            command = words
        case _:
            return _fails(f"ERROR: the lab does not know 'ha-manager {' '.join(words)}'", 255)
    if not quorate:
        return _fails("cfs-lock 'domain-ha' error: no quorum!", 255)
    stack.queue(*command)
    return Outcome()


def _apt(stack: Stack, host: Host, words: list[str]) -> Outcome:
    if not {"dist-upgrade", "full-upgrade", "upgrade"} & set(words):
        return _says("Reading package lists... Done")
    simulated = {"-s", "--simulate", "--dry-run", "--just-print"} & set(words)
    found = (packages.upgradable if simulated else packages.upgrade)(stack.world, host)
    return _says(
        f"{len(found)} upgraded, 0 newly installed, 0 to remove and 0 not upgraded.",
        *(f"Inst {name} [{old}] ({new} Proxmox:stable [all])" for name, old, new in found),
    )


def _ceph(stack: Stack, _host: Host, words: list[str]) -> Outcome:
    world = stack.world
    try:
        ceph.check_answers(world)
    except Refusal as refusal:
        return _fails(str(refusal))
    match words:
        case ["osd", "set" | "unset" as verb, flag] if flag in ceph.FLAGS:
            ceph.set_flag(world, flag, verb == "set")
        case [_service, "ok-to-stop", *_ids] if not ceph.may_stop(world):
            return _fails("Error EBUSY: unsafe to stop at this time", 16)
        case ["health", *_rest]:
            return _says("HEALTH_WARN" if world.ceph_flags or ceph.degraded(world) else "HEALTH_OK")
    return Outcome()


def _leave(stack: Stack, host: Host, words: list[str]) -> Outcome:
    if {"reboot", "-r", "--reboot"} & set(words):
        power.ask_to_leave(stack.world, host, "reboot")
    elif {"poweroff", "halt"} & set(words):
        power.ask_to_leave(stack.world, host, "shutdown")
    return Outcome()


def _cat(stack: Stack, host: Host, words: list[str]) -> Outcome:
    files = files_of(stack.world, host)
    return Outcome(stdout="".join(files.get(path, "") for path in words))


def _test(stack: Stack, host: Host, words: list[str]) -> Outcome:
    match [word for word in words if word != "]"]:
        case ["!", *rest]:
            return Outcome(1 - _test(stack, host, rest).rc)
        case ["-e" | "-f", path]:
            return Outcome(int(path not in files_of(stack.world, host)))
        case [left, "=" | "!=" as operator, right]:
            return Outcome(int((left == right) != (operator == "=")))
    return Outcome()


def _pvecm(stack: Stack, host: Host, _words: list[str]) -> Outcome:
    world = stack.world
    quorate = "Yes" if host.name in world.quorate else "No"
    votes = len(world.seen_from(host))
    return _says(f"Name: {world.origin.name}", f"Nodes: {votes}", f"Quorate: {quorate}")


def _pveversion(_stack: Stack, host: Host, _words: list[str]) -> Outcome:
    return _says(f"pve-manager/{dotted(host.version)}/{0:016} (running kernel: {host.kernel})")


def _kernels(_stack: Stack, host: Host, _words: list[str]) -> Outcome:
    head = "Manually selected kernels:", "None.", "", "Automatically selected kernels:"
    return _says(*head, *packages.installed_kernels(host))


PROGRAMS: Mapping[str, Program] = {
    "ha-manager": _ha_manager,
    "apt": _apt,
    "apt-get": _apt,
    "ceph": _ceph,
    "systemctl": _leave,
    "shutdown": lambda stack, host, words: _leave(stack, host, [*words, "poweroff"]),
    "reboot": lambda stack, host, _words: _leave(stack, host, ["reboot"]),
    "poweroff": lambda stack, host, _words: _leave(stack, host, ["poweroff"]),
    "cat": _cat,
    "test": _test,
    "[": _test,
    "pvecm": _pvecm,
    "pveversion": _pveversion,
    "proxmox-boot-tool": _kernels,
    "hostname": lambda _stack, host, _words: _says(host.name),
    "uname": lambda _stack, host, words: _says(host.kernel if "-r" in words else "Linux"),
    "whoami": lambda _stack, _host, _words: _says("root"),
    "echo": lambda _stack, _host, words: _says(" ".join(words)),
    "false": lambda _stack, _host, _words: Outcome(1),
}
