"""The variables that hold for a whole run. The action plugin hands them to every module."""

from __future__ import annotations

import os
from urllib.parse import unquote

from ..._policy.options import Options
from .environment import HOST_VARIABLE, INVENTORY_VARIABLE, RUN_VARIABLES

DEFAULT_LOCK_TIMEOUT = 60


def lock_timeout() -> int:
    """How long to wait for another run, in seconds."""
    return _given().duration("evenkeel_lock_timeout", DEFAULT_LOCK_TIMEOUT)


def same_cluster() -> bool:
    """The user's word that a file is of this cluster, although the CA differs."""
    return _given().flag("evenkeel_same_cluster")


def inventories() -> list[str]:
    return [unquote(one) for one in os.environ.get(INVENTORY_VARIABLE, "").split()]


def fleet_host() -> str | None:
    return unquote(os.environ.get(HOST_VARIABLE, "")) or None


def _given() -> Options:
    return Options({name: os.environ.get(name.upper()) for name in RUN_VARIABLES})
