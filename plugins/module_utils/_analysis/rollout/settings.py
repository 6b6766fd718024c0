"""The options of a rollout, as a survey or a command line gives them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._model.notes import PILOT, Rollout
from ..._policy.document import Policy
from ..._policy.options import LONG_TIMEOUT, Options
from ..._policy.parse import parse_policy
from ..._policy.plan import DEFAULT_MAX_MOVES
from ..capacity.drain import CHOICES
from .drill_plan import DrillOrder, parse_drill_order
from .progress import Span, parse_steps

DEFAULT_OBSERVATION = 24 * 3600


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
    upgrade_remaining_guests: str
    approved_pilot: frozenset[str] | None = None

    def observation(self, step: int) -> int:
        """In seconds."""
        given = self.policy.rollout
        choices = [given.pilot_observe if step == PILOT else None, given.observe]
        return next((seconds for seconds in choices if seconds is not None), DEFAULT_OBSERVATION)

    def observed_until(self, note: Rollout) -> int:
        return max(note.observing_since or 0, note.widened) + self.observation(note.step)


def parse_settings(params: Mapping[str, Any]) -> RolloutOptions:
    options = Options(params, "evenkeel_")
    return RolloutOptions(
        policy=parse_policy(params.get("policy")),
        span=parse_steps(params.get("steps")),
        drills=parse_drill_order(params.get("drills") or {}),
        wait=options.flag("wait"),
        require_done=options.flag("require_done"),
        balancer_on=options.flag("balancer_on"),
        allow_restarts=options.flag("allow_restarts"),
        upgrade=options.flag("upgrade"),
        tune=options.flag_or_auto("tune"),
        max_moves=options.count("max_moves", DEFAULT_MAX_MOVES),
        timeout=options.duration("timeout", LONG_TIMEOUT),
        upgrade_remaining_guests=Options(params).choice(
            "upgrade_remaining_guests", "stop", CHOICES
        ),
    )
