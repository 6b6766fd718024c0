"""One thing that the audit has to say."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Severity = Literal["blocker", "warning", "unknown", "info"]
SEVERITIES: tuple[Severity, ...] = ("blocker", "warning", "unknown", "info")  # gravest first

QUESTIONS: Mapping[str, tuple[str, ...]] = {
    "Is HA sound?": (
        "version-too-old",
        "no-quorum",
        "too-few-nodes",
        "node-offline",
        "node-in-maintenance",
        "node-drained",
        "ha-manager-stale",
        "ha-disarmed",
        "resource-in-error",
        "clock-skew",
        "metrics-missing",
        "shutdown-policy",
    ),
    "What else stops when a node fences itself?": ("blast-radius",),
    "Does corosync have its own network?": ("corosync-shared-link", "corosync-single-link"),
    "Who cannot move?": (
        "guest-immobile",
        "guest-local-disk",
        "guest-needs-node-rule",
        "cpu-mismatch",
        "migration-network",
        "storage-inactive",
        "replica-unusable",
        "cloud-init-local",
    ),
    "Do we survive the loss of each node?": (
        "failover-memory",
        "failover-memory-at-peak",
        "failover-stranded",
        "failover-device",
    ),
    "Do we survive the loss of a zone?": ("zone-skew", "zone-loss", "pair-in-one-zone"),
    "Is the imbalance real?": ("imbalance-not-sustained", "single-hog"),
    "Do the rules mean what you think?": (
        "rule-ignored",
        "rule-disabled",
        "rule-violated",
        "rule-no-spare-node",
        "rule-inherited",
        "rule-from-group",
        "undeclared-pair",
        "failback-moves",
    ),
    "What will the balancer do?": (
        "threshold-fraction",
        "balancer-inert",
        "balancer-stalled",
        "balancer-oscillates",
        "balancer-restarts-guest",
        "balancer-erodes-failover",
        "balancer-during-backup",
        "pinned-by-group",
        "pinned-by-rule",
        "rebalance-on-start-at-scale",
    ),
}
QUESTION_OF = {name: question for question, names in QUESTIONS.items() for name in names}

_PLAIN_WORD = re.compile(r"(?!(?:true|false|yes|no|on|off|null|y|n)$)[a-z][\w-]*", re.I | re.A)


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    subjects: tuple[str, ...]  # sids, nodes, zones and rule names
    message: str
    remedy: str
    data: Mapping[str, Any] = field(default_factory=dict)  # the numbers behind the message
    policy_patch: Mapping[str, Any] = field(
        default_factory=dict
    )  # a piece of policy, where one helps
    accepted: str | None = None  # the reason for which the policy accepts it
    about: tuple[str, ...] = ()  # the subjects that a waiver has to name, where not all of them

    @property
    def blocks(self) -> bool:
        return self.severity == "blocker" and self.accepted is None

    @property
    def effective_severity(self) -> Severity:
        """The severity that is left once the policy has had its say."""
        return self.severity if self.accepted is None else "info"

    @property
    def policy_lines(self) -> str:
        """The remedy as YAML, to merge into a policy."""
        lines = []
        for key, value in self.policy_patch.items():
            if isinstance(value, list):
                lines += [f"{key}:", *(f"  - {_flow(entry)}" for entry in value)]
            else:
                lines.append(f"{key}: {_flow(value)}")
        return "\n".join(lines)

    def as_dict(self) -> dict[str, Any]:
        lines = self.policy_lines
        waiver = "" if self.accepted is None else f" Accepted: {self.accepted}"
        return {
            "id": self.id,
            "question": QUESTION_OF[self.id],
            "severity": self.effective_severity,
            "raised_as": self.severity,
            "subjects": list(self.subjects),
            "message": self.message + waiver,
            "remedy": f"{self.remedy}\n{lines}".rstrip(),
            "advice": self.remedy,
            "policy_lines": lines,
            "cure": dict(self.policy_patch),
            "data": dict(self.data),
            "accepted": self.accepted is not None,
            "reason": self.accepted,
        }


def unknown(name: str, message: str, subjects: Iterable[str] = (), gather: str = "") -> Finding:
    """A question that the snapshot cannot answer."""
    return Finding(
        name,
        "unknown",
        tuple(subjects),
        message,
        f"Take the snapshot with `gather: [{gather or 'details'}]`, every node up, and a token"
        " that has the PVEAuditor role on /.",
    )


def pin_patch(sids: Iterable[str]) -> dict[str, Any]:
    return {"resources": [{"guests": list(sids), "auto_rebalance": False}]}


def _flow(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{_flow(key)}: {_flow(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    return value if isinstance(value, str) and _PLAIN_WORD.fullmatch(value) else json.dumps(value)
