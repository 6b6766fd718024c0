"""What Ansible's modules would return from a node of the lab."""

from __future__ import annotations

import shlex
from base64 import b64encode
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from ....module_utils._model.cluster import Row
from ....module_utils._model.config import is_true
from ....module_utils._model.snapshot import split_list
from ..cluster import packages
from ..cluster.world import Host
from ..ha.stack import Stack
from .files import files_of
from .shell import made_to_fail, run_command

# Only these go on the record: any other argument may be a secret.
_TELLING = ("name", "path", "dest", "state", "upgrade", "update_cache")


def run_module(stack: Stack, name: str, arguments: Row, reach: Callable[[str], Host]) -> Row:
    """`reach` puts a line on the node's record, and fails if the node cannot be reached."""
    if name == "command":
        return _command(stack, arguments, reach)
    told = (f"{key}={arguments[key]}" for key in _TELLING if arguments.get(key) is not None)
    line = " ".join([name, *told])
    host = reach(line)
    if made_to_fail(stack.world, line):
        return {"failed": True, "msg": "The lab was told to fail this module."}
    return _MODULES[name](stack, host, arguments) if name in _MODULES else {"changed": True}


def _command(stack: Stack, arguments: Row, reach: Callable[[str], Host]) -> Row:
    argv = shlex.join(map(str, arguments.get("argv") or ()))
    command = str(arguments.get("_raw_params") or arguments.get("cmd") or argv)
    if arguments.get("_ansible_check_mode"):
        note = "Command would have run if not in check mode"
        return {"skipped": True, "rc": 0, "stdout": "", "stderr": "", "msg": note}
    rc, stdout, stderr = run_command(stack, reach(command), command)
    output = {"rc": rc, "stdout": stdout.rstrip("\n"), "stderr": stderr.rstrip("\n")}
    failure = {"failed": True, "msg": "non-zero return code"} if rc else {}
    return {"changed": True, "cmd": command, **output, **failure}


def _apt(stack: Stack, host: Host, arguments: Row) -> Row:
    upgrade = arguments.get("upgrade")
    if not (is_true(upgrade) or upgrade in ("dist", "full", "safe")):
        return {"changed": bool(arguments.get("name") or arguments.get("package"))}
    act = packages.upgradable if arguments.get("_ansible_check_mode") else packages.upgrade
    return {"changed": bool(act(stack.world, host)), "failed": host.system.half_configured}


def _setup(_stack: Stack, host: Host, _arguments: Row) -> Row:
    release = "13" if host.version >= (9,) else "12"
    facts = {
        **dict.fromkeys(("hostname", "nodename", "fqdn"), host.name),
        **dict.fromkeys(("distribution", "os_family"), "Debian"),
        **dict.fromkeys(("distribution_version", "distribution_major_version"), release),
        "system": "Linux",
        "kernel": host.kernel,
        "pkg_mgr": "apt",
        "service_mgr": "systemd",
        "default_ipv4": {"address": host.spec.ip},
    }
    return {"ansible_facts": {f"ansible_{name}": value for name, value in facts.items()}}


def _stat(stack: Stack, host: Host, arguments: Row) -> Row:
    if arguments.get("path") not in files_of(stack.world, host):
        return {"stat": {"exists": False}}
    return {"stat": {"exists": True, "isdir": False, "isreg": True, "checksum": ""}}


def _slurp(stack: Stack, host: Host, arguments: Row) -> Row:
    text = files_of(stack.world, host).get(str(arguments.get("src") or arguments.get("path")), "")
    return {"content": b64encode(text.encode()).decode(), "encoding": "base64"}


def _find(stack: Stack, host: Host, arguments: Row) -> Row:
    folders, patterns = split_list(arguments.get("paths")), split_list(arguments.get("patterns"))
    found = [
        {"path": str(path)}
        for path in map(PurePosixPath, files_of(stack.world, host))
        if str(path.parent) in folders and any(fnmatchcase(path.name, p) for p in patterns or "*")
    ]
    return {"files": found, "matched": len(found)}


_MODULES: Mapping[str, Callable[[Stack, Host, Row], Row]] = {
    "apt": _apt,
    "setup": _setup,
    "stat": _stat,
    "slurp": _slurp,
    "find": _find,
    "ping": lambda _stack, _host, _arguments: {"ping": "pong"},
}
