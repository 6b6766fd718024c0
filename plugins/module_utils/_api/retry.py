"""Pauses between attempts, under one deadline."""

from __future__ import annotations

import random
import time

FIRST_PAUSE = 0.1
LONGEST_PAUSE = 3.0


class Backoff:
    """The deadline runs from the first failure, so a long run of successes never uses it up."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline: float | None = None
        self._pause = FIRST_PAUSE

    def pause(self) -> bool:
        """Sleep before the next attempt. False, at once, when the time is up."""
        if self._deadline is None:
            self._deadline = time.monotonic() + self._seconds
        left = self._deadline - time.monotonic()
        if left <= 0:
            return False
        # At random, or forks that collided once would collide again.
        time.sleep(min(left, self._pause * random.uniform(0.5, 1)))
        self._pause = min(self._pause * 2, LONGEST_PAUSE)
        return True
