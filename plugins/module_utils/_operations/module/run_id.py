"""Names a run after its process, so that `recover` can tell a live run from a dead one."""

from __future__ import annotations

import hashlib
import os
import re
import socket
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..._model.notes import RECOVER, Claim
from .environment import RUN_VARIABLE

_RUN = re.compile(
    r"(?P<machine>[0-9a-f]{12})-(?P<pid>\d{1,9})-(?P<started>\d+)"
    r"(-workflow\d+)?(-job(?P<job>\d+))?"
)


def run_of(pid: int) -> str:
    """The start time tells this process from a later one with the same number."""
    return f"{_machine()}-{pid}-{_started(pid) or 0}"


def this_run() -> str:
    """The same for every task of one ansible-playbook, whose action plugin hands it on."""
    return os.environ.get(RUN_VARIABLE) or this_process()


def this_process() -> str:
    return run_of(os.getpid())


def run_age() -> float:
    """Seconds since this ansible-playbook began; 0 where that cannot be seen from here."""
    name = _RUN.fullmatch(os.environ.get(RUN_VARIABLE, ""))
    if name is None or name["machine"] != _machine() or not int(name["started"]):
        return 0
    started = int(name["started"]) / os.sysconf("SC_CLK_TCK")
    return time.clock_gettime(time.CLOCK_BOOTTIME) - started


def is_alive(run: str) -> bool | None:
    """None where it cannot be seen from here."""
    name = _RUN.fullmatch(run)
    if name is None or name["machine"] != _machine():
        return None
    pid = int(name["pid"])
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    started = _started(pid)
    return started is None or started == name["started"]


def is_over(claim: Claim) -> bool:
    return claim.ended or is_alive(claim.run) is False


def describe(owner: str, run: str) -> str:
    """Say who holds a claim that is not over, and what to do about it."""
    if is_alive(run):
        return f"{owner}, which is still running (process {run.split('-')[1]})"
    job = _job(run)
    place = f"in AWX job {job}" if job else "on another machine or in another container"
    return (
        f"{owner}, which may still be running {place} (if it is not, run"
        f" `{RECOVER} -e recover_run={f'job{job}' if job else run}`)"
    )


def locate(run: str) -> str:
    if job := _job(run):
        return f"AWX job {job}"
    if is_alive(run) is None:
        return f"the run {run} on another machine"
    return f"the run with process {run.split('-')[1]} on this machine"


def _job(run: str) -> str | None:
    name = _RUN.fullmatch(run)
    return name["job"] if name else None


def is_named(run: str, name: str) -> bool:
    """By its whole id, or by its AWX job or workflow: `job34` or `34`, `workflow12`."""
    return (f"job{name}" if name.isdigit() else name) in (run, *run.split("-")[3:])


@cache
def _machine() -> str:
    """Process numbers mean something only within one boot and one container."""
    marks = [socket.gethostname()]
    with suppress(OSError):
        marks.append(Path("/proc/sys/kernel/random/boot_id").read_text())
        marks.append(os.readlink("/proc/self/ns/pid"))
    return hashlib.sha256("\n".join(marks).encode()).hexdigest()[:12]


def _started(pid: int) -> str | None:
    """Clock ticks since boot; empty for a process that is dead but not yet reaped."""
    try:
        status = Path(f"/proc/{pid}/stat").read_text(errors="replace")
    except OSError:
        return None
    state, *others = status.rpartition(")")[2].split()
    return "" if state == "Z" else others[18]
