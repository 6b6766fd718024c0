"""Does the balancer move guests too often?"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from ..._model.phrases import count, duration

HOUR = 3600


@dataclass(frozen=True)
class RateLimit:
    per_hour: float
    window: int  # the busiest stretch of so many seconds is judged, so calm ones cannot dilute it
    catching_up: int = 0  # the moves that were forecast when the balancer got its scope

    def breach(self, times: Sequence[int]) -> str | None:
        """`times` are the starts of its moves, oldest first."""
        excused = self._caught_up(times)
        most = most_within(times[excused:], self.window)
        if (rate := most * HOUR / self.window) <= self.per_hour:
            return None
        return (
            f"The balancer made {count(most, 'migration')} within {duration(self.window)}: a rate"
            f" of {rate:.3g} an hour, and max_migrations_per_hour is {self.per_hour:g}."
            + (f" Not counted: the first {excused}, which were forecast." if excused else "")
        )

    def _caught_up(self, times: Sequence[int]) -> int:
        """Catching up ends with the first hour of rest, even if it took fewer moves."""
        first = times[: self.catching_up]
        rests = (n for n in range(1, len(first)) if first[n] - first[n - 1] > HOUR)
        return next(rests, len(first))


def most_within(times: Sequence[int], seconds: int) -> int:
    return max((bisect_left(times, t + seconds) - n for n, t in enumerate(times)), default=0)
