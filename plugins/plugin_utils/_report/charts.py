"""Where a chart's marks go. The templates draw them as SVG."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from ...module_utils._model.clock import at_offset

_LEFT, _RIGHT, _TOP = 46, 16, 14
_DAY = 86400
_TIME_STEPS = [minutes * 60 for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)]
_TIME_STEPS += [days * _DAY for days in (1, 2, 7, 14, 30, 90, 365)]

Pair = Sequence[float]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    start: float  # in pixels
    end: float
    labels: Sequence[tuple[float, str]]

    def at(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + min(1, max(0, share)) * (self.end - self.start), 1)


@dataclass(frozen=True)
class Chart:
    width: int
    height: int
    x: Axis
    y: Axis
    line: str = ""
    area: str = ""


def time_chart(
    points: Sequence[Pair], at_least: float, utc_offset: int, width: int, height: int
) -> Chart:
    """Percent over time, on a scale up to `at_least`. The line breaks where samples lack."""
    x = _time_axis(points[0][0], points[-1][0], utc_offset, width)
    highest = max(at_least, *(value for _time, value in points))
    y = _round_axis(min(100, 1.1 * highest), height - 26, _TOP, "%")
    line, area = [], []
    for run in _unbroken(points):
        marks = "L".join(f"{x.at(time):g} {y.at(value):g}" for time, value in run)
        line.append(f"M{marks}h0")
        area.append(f"M{x.at(run[0][0]):g} {y.start:g}L{marks}V{y.start:g}Z")
    return Chart(width, height, x, y, "".join(line), "".join(area))


def trade_off_chart(moves: Iterable[float], percents: Iterable[float]) -> Chart:
    width, height = 480, 290
    x = _round_axis(1.05 * max(moves, default=0), _LEFT + 10, width - _RIGHT, "")
    y = _round_axis(min(100, 1.05 * max(percents, default=0)), height - 48, _TOP, "%")
    return Chart(width, height, x, y)


def _round_axis(highest: float, start: float, end: float, unit: str) -> Axis:
    """From zero, in at most five round steps."""
    highest = max(highest, 1)
    magnitude = 10 ** math.floor(math.log10(highest / 5))
    step = next(n * magnitude for n in (1, 2, 5, 10) if 5 * n * magnitude >= highest)
    values = [index * step for index in range(math.ceil(highest / step) + 1)]
    return Axis(0, values[-1], start, end, [(value, f"{value:g}{unit}") for value in values])


def _time_axis(first: float, last: float, utc_offset: int, width: int) -> Axis:
    last = max(last, first + 60)
    room = width // 65
    step = next((step for step in _TIME_STEPS if (last - first) / step <= room), _TIME_STEPS[-1])
    pattern = "%H:%M" if step < _DAY and last - first < 2 * _DAY else "%d %b"
    if pattern == "%d %b":
        step = max(step, _DAY)
    earliest = math.ceil((first + utc_offset) / step) * step - utc_offset
    times = range(earliest, int(last) + 1, step)
    labels = [(time, at_offset(time, utc_offset).strftime(pattern)) for time in times]
    return Axis(first, last, _LEFT, width - _RIGHT, labels)


def _unbroken(points: Sequence[Pair]) -> list[list[Pair]]:
    gaps = [later[0] - earlier[0] for earlier, later in pairwise(points)]
    usual = median(gaps) if gaps else 0
    runs = [[points[0]]]
    for gap, point in zip(gaps, points[1:], strict=True):
        if gap > 2.5 * usual:
            runs.append([])
        runs[-1].append(point)
    return runs
