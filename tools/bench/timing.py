"""CPU time, and Proxmox's own times scaled to this machine."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable

# Proxmox's CPU time at 32 nodes and 5,000 guests in dynamic mode, and the loop's on that machine.
REFERENCE_SECONDS = 0.105
BALANCING_ROUND = 1.2
RECOVERY_ROUND = 1.1


def cpu_seconds(work: Callable[[], object], repeat: int = 5) -> float:
    """The median of several runs."""
    times = []
    for _run in range(repeat):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return statistics.median(times)


def reference_loop() -> float:
    def loop() -> None:
        total = 0.0
        for i in range(2_000_000):
            total += i * 0.5

    return cpu_seconds(loop)


def faster_than_proxmox(
    label: str, work: Callable[[], object], proxmox_seconds: float, times: float, repeat: int = 5
) -> bool:
    """Time `work`, print a line, and say whether it beats Proxmox's time `times` over."""
    # The loop runs on both sides of the work, as a shared machine's speed changes.
    before, ours, after = reference_loop(), cpu_seconds(work, repeat), reference_loop()
    theirs = proxmox_seconds * (before + after) / 2 / REFERENCE_SECONDS
    figures = f"Proxmox {theirs:.2f} s: {theirs / ours:.1f} times as fast (target {times:g})"
    return _say(label, ours, figures, theirs / ours >= times)


def within(label: str, work: Callable[[], object], seconds: float, repeat: int = 1) -> bool:
    """Time `work`, print a line, and say whether it takes under `seconds`, unscaled."""
    ours = cpu_seconds(work, repeat)
    return _say(label, ours, f"target {seconds:g} s", ours < seconds)


def grows_within(
    label: str, small: Callable[[], object], large: Callable[[], object], most: float
) -> bool:
    """Time both in turns, print a line, and say whether `large` costs at most `most` times more."""
    # The least of each, as other work on the machine only ever adds.
    turns = [(cpu_seconds(small, 3), cpu_seconds(large, 1)) for _turn in range(2)]
    less, more = map(min, zip(*turns, strict=True))
    figures = f"{more / less:.1f} times {less:.3f} s (target {most:g})"
    return _say(label, more, figures, more / less <= most)


def _say(label: str, seconds: float, figures: str, met: bool) -> bool:
    print(f"  {label:48} {seconds:7.3f} s   {figures}{'' if met else '   MISSED'}", flush=True)
    return met
