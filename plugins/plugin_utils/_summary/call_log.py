"""The results of a play's tasks, kept for its summary. Each task is a process of its own."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError

from .run import Call

# Megabytes in a large cluster, and no summary reads them.
_BULK = ("snapshot", "published", "findings", "diff", "invocation", "policy", "text", "exception")


class CallLog:
    def __init__(self, variables: Mapping[str, Any], cluster: str) -> None:
        """`cluster` is a fleet's host, or empty: the hosts of any other play share one cluster."""
        name = hashlib.sha256(f"{variables.get('ansible_play_name')}\0{cluster}".encode())
        private = constants.DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]
        self._path = Path(private, f"evenkeel-calls-{name.hexdigest()}")

    @classmethod
    def of_task(cls, variables: Mapping[str, Any]) -> CallLog:
        in_fleet = "evenkeel_clusters" in variables.get("group_names", ())
        return cls(variables, variables["inventory_hostname"] if in_fleet else "")

    def add(self, call: Call) -> None:
        result = {key: value for key, value in call.result.items() if key not in _BULK}
        line = json.dumps([call.plugin, call.step, result], default=str)
        with suppress(OSError), self._path.open("a") as file:  # a full disk must not stop the work
            file.write(line + "\n")

    def take(self) -> list[Call]:
        """Leaves it empty, as the same playbook may be imported again."""
        calls: list[Call] = []
        with suppress(OSError, ValueError):
            lines = self._path.read_text().splitlines()
            self._path.unlink()
            calls += (Call(*json.loads(line)) for line in lines)
        return calls


@contextmanager
def errors_logged(plugin: str, variables: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except AnsibleError as error:
        CallLog.of_task(variables).add(Call(plugin, "", {"failed": True, "msg": error.message}))
        raise
