"""Requests that fail on purpose."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .cluster.settings import choice, number
from .cluster.world import Refusal

NO_ANSWER = 0
_ANSWERS = {
    "lock-timeout": (500, "cfs-lock '{lock}' error: got lock request timeout"),
    "595": (595, "Connection refused"),
    "596": (596, "Connection timed out"),
    "drop": (NO_ANSWER, ""),
    "refuse": (500, "unable to write the configuration: Input/output error"),
}


@dataclass
class Fault:
    kind: str
    skip: float = 0  # matching requests that pass first
    times: float = 1
    method: str | None = None  # by default, every write
    path: str = ""
    after: bool = False

    def refusal(self, path: str) -> Refusal:
        status, message = _ANSWERS[self.kind]
        lock = "file-datacenter_cfg" if path == "/cluster/options" else "domain-ha"
        return Refusal(message.format(lock=lock), status)

    def matches(self, method: str, path: str) -> bool:
        if self.method is None:
            return method != "GET" and path != "/access/ticket" and self.path in path
        return method == self.method and self.path in path


def parse_fault(kind: str, settings: Sequence[str]) -> Fault:
    fault = Fault(choice(list(_ANSWERS))(kind))
    for setting in settings:
        key, _mark, value = setting.partition("=")
        if key == "write":
            fault.skip = number(1)(value) - 1
        elif key == "times":
            fault.times = math.inf if value == "always" else number(1)(value)
        elif key == "method":
            fault.method = choice(("GET", "POST", "PUT", "DELETE"))(value.upper())
        elif key == "path":
            fault.path = value
        elif setting == "after":
            fault.after = True
        else:
            raise ValueError(f"{setting!r} is not one of write=, times=, method=, path=, after")
    return fault


def striking(faults: Sequence[Fault], method: str, path: str) -> Fault | None:
    """The fault that hits this request. Every fault that matches counts it."""
    hit = None
    for fault in faults:
        if fault.times > 0 and fault.matches(method, path):
            if fault.skip > 0:
                fault.skip -= 1
            elif hit is None:
                hit, fault.times = fault, fault.times - 1
    return hit
