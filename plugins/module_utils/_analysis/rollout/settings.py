"""The options of a rollout, as a survey or a command line gives them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._model.notes import PILOT, Rollout
from ..._policy.document import Policy
from ..._policy.parse import parse_policy
from ..._policy.plan import DEFAULT_MAX_MOVES
from ..._policy.values import is_blank, read_bool, read_count, read_duration
from .drill_plan import DrillOrder, parse_drill_order
from .progress import Span, parse_steps

DEFAULT_OBSERVATION = 24 * 3600
DEFAULT_TIMEOUT = 1800


@dataclass(frozen=True)
class RolloutOptions:
    policy: Policy
    span: Span
    drills: DrillOrder
    wait: bool
    require_done: bool
    balancer_on: bool
    allow_restarts: bool
    upgrade: bool
    tune: bool | None
    max_moves: int
    timeout: int

    def observation(self, step: int) -> int:
        """In seconds."""
        given = self.policy.rollout
        choices = [given.pilot_observe if step == PILOT else None, given.observe]
        return next((seconds for seconds in choices if seconds is not None), DEFAULT_OBSERVATION)

    def observed_until(self, note: Rollout) -> int:
        return max(note.observing_since or 0, note.widened) + self.observation(note.step)


def parse_settings(params: Mapping[str, Any]) -> RolloutOptions:
    max_moves = params.get("max_moves")
    return RolloutOptions(
        policy=parse_policy(params.get("policy")),
        span=parse_steps(params.get("steps")),
        drills=parse_drill_order(params.get("drills") or {}),
        wait=flag(params, "wait"),
        require_done=flag(params, "require_done"),
        balancer_on=flag(params, "balancer_on"),
        allow_restarts=flag(params, "allow_restarts"),
        upgrade=flag(params, "upgrade"),
        tune=None if is_blank(params.get("tune")) else flag(params, "tune"),
        max_moves=(
            DEFAULT_MAX_MOVES
            if is_blank(max_moves)
            else read_count(max_moves, "evenkeel_max_moves")
        ),
        timeout=timeout_of(params),
    )


def flag(params: Mapping[str, Any], name: str) -> bool:
    value = params.get(name)
    return not is_blank(value) and read_bool(value, f"evenkeel_{name}")


def timeout_of(params: Mapping[str, Any]) -> int:
    value = params.get("timeout")
    return DEFAULT_TIMEOUT if is_blank(value) else read_duration(value, "evenkeel_timeout")
