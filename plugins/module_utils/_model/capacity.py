"""How memory is counted when we ask whether the loss of a node is survived."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

MemoryBasis = Literal["expected", "configured", "used"]


@dataclass(frozen=True, slots=True)
class FailoverSettings:
    memory_basis: MemoryBasis = "expected"
    host_reserve: int | None = None  # bytes kept free on each node; None: by the node's size
