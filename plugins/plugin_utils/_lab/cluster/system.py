"""What a node's operating system remembers, beyond its version."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ....module_utils._model.cluster import Version


@dataclass
class Unit:
    """A transient systemd service. `work` gives its exit status and its output."""

    work: Callable[[], tuple[int, str]]
    status: int | None = None  # None while it runs
    output: str = ""


@dataclass
class System:
    upgraded_from: Version | None = None  # since the last boot, so the daemons still run that
    half_configured: bool = False
    pinned_kernel: str | None = None
    next_boot_kernel: str | None = None
    units: dict[str, Unit] = field(default_factory=dict)
