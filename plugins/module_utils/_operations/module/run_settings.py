"""The variables that hold for a whole run. The action plugin hands them to every module."""

from __future__ import annotations

import os

from ..._policy.values import is_blank, read_bool, read_duration

RUN_VARIABLES = ("evenkeel_lock_timeout", "evenkeel_same_cluster")
DEFAULT_LOCK_TIMEOUT = 60


def lock_timeout() -> int:
    """How long to wait for another run, in seconds."""
    given = os.environ.get("EVENKEEL_LOCK_TIMEOUT")
    return DEFAULT_LOCK_TIMEOUT if is_blank(given) else read_duration(given, RUN_VARIABLES[0])


def same_cluster() -> bool:
    """The user's word that a file is of this cluster, although the CA differs."""
    given = os.environ.get("EVENKEEL_SAME_CLUSTER")
    return not is_blank(given) and read_bool(given, RUN_VARIABLES[1])
