"""The planner's options, as people type them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..._model.cluster import Cluster
from ..._policy.document import Selection
from ..._policy.options import Options
from ..._policy.parse_selectors import read_selectors
from ..._policy.section import Mistakes
from ..._policy.values import (
    is_none,
    read_bool,
    read_choice,
    read_count,
    read_number,
    read_percent,
    tidied,
)
from ..history.expected_load import expected_load
from .position import PlanOptions

PERIODS = ("now", "week")
GOALS = ("balance", "failover")


def read_limits(values: Mapping[str, object]) -> PlanOptions:
    options = Options(values)
    unset = {name for name in values if is_none(values[name])} - {"over", "protected"}
    given = [name for name in _READERS if options.has(name) and name not in unset]
    read: dict[str, Any] = {name: options.read(name, None, _READERS[name]) for name in given}
    return PlanOptions(**read)


def with_expected_load(limits: PlanOptions, cluster: Cluster) -> PlanOptions:
    """`cluster` has its history, if `limits` need it."""
    if not limits.lacks_expected_load(cluster):
        return limits
    return replace(limits, expected=expected_load(cluster))


def _points(value: object, place: str) -> float:
    """Unlike a threshold, these may well be below 1: a large cluster's imbalance often is."""
    return read_number(
        tidied(value).removesuffix("%") if isinstance(value, str) else value, place, 100
    )


def _guests(value: object, place: str) -> Selection:
    mistakes = Mistakes()
    selectors = read_selectors(value, place, mistakes)
    mistakes.raise_any()
    return Selection(selectors, place=place)


_READERS: Mapping[str, Callable[[object, str], Any]] = {
    "goal": lambda value, place: read_choice(value, place, GOALS),
    "target": _points,
    "over": lambda value, place: read_choice(value, place, PERIODS),
    "min_gain": _points,
    "max_memory": read_percent,
    "max_moves": read_count,
    "protect_failover": read_bool,
    "include_unmanaged": read_bool,
    "protected": _guests,
}
