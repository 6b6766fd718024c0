"""One guest changing node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Move:
    sid: str
    source: str
    target: str
    how: Literal["migrate", "relocate", "recover"]
