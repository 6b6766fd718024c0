"""What Proxmox stores about HA: scheduler options, resources and rules.

A field that is None is not stored, and Proxmox uses its default. The difference is kept
so that a rollback can restore the configuration exactly.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

RuleType = Literal["node-affinity", "resource-affinity"]
Affinity = Literal["positive", "negative"]

MODE = "ha"
REBALANCE_ON_START = "ha-rebalance-on-start"
AUTO_REBALANCE = "ha-auto-rebalance"
THRESHOLD = "ha-auto-rebalance-threshold"
MARGIN = "ha-auto-rebalance-margin"
HOLD_DURATION = "ha-auto-rebalance-hold-duration"
METHOD = "ha-auto-rebalance-method"
TUNING_KEYS = (THRESHOLD, MARGIN, HOLD_DURATION, METHOD)


def is_true(value: object) -> bool:
    """Read a boolean as the API spells it: false may be 0, "0" or ""."""
    return str(value).strip().lower() in ("1", "true", "on", "yes")


def crs_text(value: str | float | bool) -> str:
    if isinstance(value, str):
        return value
    return str(int(value)) if value == int(value) else repr(value)


@dataclass(frozen=True)
class Crs:
    """The `crs` datacenter option: every stored key, as text, those unknown to us included."""

    stored: Mapping[str, str] = field(default_factory=dict)

    @property
    def mode(self) -> str:
        return self.stored.get(MODE, "basic")

    @property
    def rebalance_on_start(self) -> bool:
        return is_true(self.stored.get(REBALANCE_ON_START))

    @property
    def auto_rebalance(self) -> bool:
        return is_true(self.stored.get(AUTO_REBALANCE))

    @property
    def threshold(self) -> float:
        return float(self.stored.get(THRESHOLD, 30))

    @property
    def margin(self) -> float:
        return float(self.stored.get(MARGIN, 10))

    @property
    def hold_duration(self) -> int:
        return math.ceil(float(self.stored.get(HOLD_DURATION, 3)))

    @property
    def method(self) -> str:
        return self.stored.get(METHOD, "bruteforce")

    @property
    def balancing(self) -> bool:
        """Whether the balancer runs: the switch alone does nothing in basic mode."""
        return self.auto_rebalance and self.mode != "basic" and bool(self.threshold or self.margin)

    def updated(self, changes: Mapping[str, str | float | bool | None]) -> Crs:
        """Set keys, or clear them with None."""
        merged = {**self.stored, **changes}
        stored = {key: crs_text(value) for key, value in merged.items() if value is not None}
        if any(key in stored for key in TUNING_KEYS):
            # Proxmox refuses a tuning key without the switch, even when it is off.
            stored.setdefault(AUTO_REBALANCE, "0")
        return Crs(stored)

    def switched_off(self) -> Crs:
        return self.updated({AUTO_REBALANCE: False}) if self.auto_rebalance else self


@dataclass(frozen=True, slots=True)
class Resource:
    sid: str
    state: str | None = None
    failback: bool | None = None
    auto_rebalance: bool | None = None
    max_restart: int | None = None
    max_relocate: int | None = None
    comment: str | None = None
    group: str | None = None

    @property
    def requested(self) -> str:
        """started, stopped, disabled or ignored."""
        return "started" if self.state in (None, "enabled") else str(self.state)

    @property
    def managed(self) -> bool:
        return self.state != "ignored"

    @property
    def pinned(self) -> bool:
        return self.auto_rebalance is False

    @property
    def fails_back(self) -> bool:
        return self.failback is not False


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    type: RuleType
    resources: frozenset[str]
    affinity: Affinity = "positive"
    nodes: Mapping[str, int] = field(default_factory=dict)  # node: priority
    strict: bool | None = None
    enabled: bool = True
    comment: str | None = None

    @property
    def is_node_rule(self) -> bool:
        return self.type == "node-affinity"

    @property
    def keeps_together(self) -> bool:
        return self.type == "resource-affinity" and self.affinity == "positive"

    @property
    def keeps_apart(self) -> bool:
        return self.type == "resource-affinity" and self.affinity == "negative"
