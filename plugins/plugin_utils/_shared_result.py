"""Hosts that give one task the same arguments ask the same of one cluster: it is done once."""

from __future__ import annotations

import fcntl
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

Result = dict[str, Any]


def shared_result(directory: str, request: str, host: str, work: Callable[[], Result]) -> Result:
    """The first host does the work, and the others wait for its result.

    `directory` is private to this run. A host that asks again, in a loop or a retry, gets a new
    result. Unlike `run_once`, this serves a play with several clusters, and any strategy.
    """
    path = Path(directory, f"evenkeel-{hashlib.sha256(request.encode()).hexdigest()}")
    with path.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        saved = file.read()
        served, result = pickle.loads(saved) if saved else ({host}, {})
        if host in served:
            served, result = set(), work()
        file.truncate(0)
        pickle.dump(({*served, host}, result), file)
    return result
