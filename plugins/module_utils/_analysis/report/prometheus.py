"""Gauges in Prometheus' text format."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

PREFIX = "evenkeel_"
HELP: Mapping[str, str] = {
    "up": "Whether the cluster could be read.",
    "last_run_timestamp_seconds": "When this file was made.",
    "unread": "A part that could not be read. Figures that depend on it are left out.",
    "node_loss_survived": "Whether every started HA guest would run again without this node.",
    "node_loss_accepted": "The loss of this node is not survived, and the policy accepts why.",
    "node_in_planned_work": "A drain or rolling maintenance has taken this node out of service.",
    "imbalance_ratio": "From 0 (even) to 1 (one node carries everything).",
    "ha_armed": "0 while HA is disarmed or disarming.",
    "balancer_enabled": "Whether Proxmox's balancer runs.",
    "emergency_stop": "Whether an emergency stop keeps the balancer off.",
    "quiet_time": "Whether it is within the policy's quiet hours.",
    "claim_age_seconds": "The age of the oldest window, pause, drain or run of this kind.",
    "claim_abandoned": "Work of this kind was left behind by a run that has ended.",
    "findings": "The audit's findings for the cluster as it is. Accepted ones count as info.",
    "policy_applicable": "Whether the policy can be applied to this cluster.",
    "policy_drift_writes": "The differences from the policy that apply lists in check mode.",
    "balancer_moves_last_hour": "A bounce is also ok. Moves refused for a backup are left out.",
    "replica_age_seconds": "Since the last replication that succeeded; +Inf if none has.",
    "replica_overdue_seconds": "Since the first scheduled run that has not succeeded.",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


@dataclass(frozen=True)
class Sample:
    name: str  # a key of HELP
    value: float | None  # None is unknown, and is left out
    labels: Mapping[str, str] = field(default_factory=dict)


def exposition(cluster: str, samples: Iterable[Sample]) -> str:
    series: dict[str, list[str]] = {name: [] for name in HELP}
    for sample in samples:
        if sample.value is not None:
            labels = {"cluster": cluster, **sample.labels}
            pairs = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in labels.items())
            value = "+Inf" if sample.value == math.inf else f"{sample.value:.15g}"
            series[sample.name].append(f"{PREFIX}{sample.name}{{{pairs}}} {value}\n")
    return "".join(
        f"# HELP {PREFIX}{name} {HELP[name]}\n# TYPE {PREFIX}{name} gauge\n{''.join(sorted(lines))}"
        for name, lines in series.items()
        if lines
    )
