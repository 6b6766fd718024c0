"""The programs that a node of the lab knows. Each takes its words and tells its outcome."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ....module_utils._model.phrases import dotted
from ..cluster import ceph, power
from ..cluster.releases import DISARM
from ..cluster.world import Host, Refusal
from ..ha.stack import Stack
from . import package_tools, units
from .files import files_of
from .outcome import Outcome, fails, says

Program = Callable[[Stack, Host, list[str]], Outcome]


def _ha_manager(stack: Stack, host: Host, words: list[str]) -> Outcome:
    quorate = host.name in stack.world.quorate
    match words:
        case ["status", *_rest]:
            services = sorted(stack.status.services.items())
            rows = (f"service {sid} ({one.node}, {one.state})" for sid, one in services)
            return says(f"quorum {'OK' if quorate else 'lost'}", *rows)
        case ["crm-command", "node-maintenance", "enable" | "disable" as verb, node]:
            if node not in stack.world.hosts:
                return fails(f"no such cluster node '{node}'", 255)
            command = [f"{verb}-node-maintenance", node]
        case ["crm-command", "disarm-ha", "freeze" | "ignore"] | ["crm-command", "arm-ha"] if (
            host.version >= DISARM
        ):
            command = words[1:]
        case ["migrate" | "relocate", _sid, _node]:
            command = words
        case _:
            return fails(f"ERROR: the lab does not know 'ha-manager {' '.join(words)}'", 255)
    if not quorate:
        return fails("cfs-lock 'domain-ha' error: no quorum!", 255)
    stack.queue(*command)
    return Outcome()


def _ceph(stack: Stack, _host: Host, words: list[str]) -> Outcome:
    world = stack.world
    try:
        ceph.check_answers(world)
    except Refusal as refusal:
        return fails(str(refusal))
    match words:
        case ["osd", "set" | "unset" as verb, flag] if flag in ceph.FLAGS:
            ceph.set_flag(world, flag, verb == "set")
        case [_service, "ok-to-stop", *_ids] if not ceph.may_stop(world):
            return fails("Error EBUSY: unsafe to stop at this time", 16)
        case ["health", *_rest]:
            return says("HEALTH_WARN" if world.ceph_flags or ceph.degraded(world) else "HEALTH_OK")
    return Outcome()


def _leave(stack: Stack, host: Host, words: list[str]) -> Outcome:
    if {"reboot", "-r", "--reboot"} & set(words):
        power.ask_to_leave(stack.world, host, "reboot")
    elif {"poweroff", "halt"} & set(words):
        power.ask_to_leave(stack.world, host, "shutdown")
    return Outcome()


def _systemctl(stack: Stack, host: Host, words: list[str]) -> Outcome:
    if set(words[:1]) & set(units.VERBS):
        return units.systemctl(stack.world, host, words)
    return _leave(stack, host, words)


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
    return says(f"Name: {world.origin.name}", f"Nodes: {votes}", f"Quorate: {quorate}")


def _pveversion(_stack: Stack, host: Host, _words: list[str]) -> Outcome:
    return says(f"pve-manager/{dotted(host.version)}/{0:016} (running kernel: {host.kernel})")


PROGRAMS: Mapping[str, Program] = {
    "ha-manager": _ha_manager,
    "apt": package_tools.apt,
    "apt-get": package_tools.apt,
    "ceph": _ceph,
    "systemctl": _systemctl,
    "shutdown": lambda stack, host, words: _leave(stack, host, [*words, "poweroff"]),
    "reboot": lambda stack, host, _words: _leave(stack, host, ["reboot"]),
    "poweroff": lambda stack, host, _words: _leave(stack, host, ["poweroff"]),
    "cat": _cat,
    "test": _test,
    "[": _test,
    "pvecm": _pvecm,
    "pveversion": _pveversion,
    "proxmox-boot-tool": package_tools.boot_tool,
    "dpkg": package_tools.dpkg,
    "journalctl": lambda _stack, host, words: units.journal(host, words),
    "hostname": lambda _stack, host, _words: says(host.name),
    "uname": lambda _stack, host, words: says(host.kernel if "-r" in words else "Linux"),
    "whoami": lambda _stack, _host, _words: says("root"),
    "echo": lambda _stack, _host, words: says(" ".join(words)),
    "false": lambda _stack, _host, _words: Outcome(1),
}
