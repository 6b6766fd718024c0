"""Which drills are asked for, and whether they are safe on the cluster."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from ..._model.cluster import Cluster
from ..._model.errors import InputError, RefusedError
from ..._model.phrases import listing
from ..._model.report import StepReport
from ..._policy.document import Policy
from ..._policy.never_shutdown import never_shutdown
from ..._policy.options import Options
from ..._policy.values import (
    keyword,
    read_choice,
    read_items,
    read_node,
)
from ..capacity.drain import residents
from ..capacity.failover import Loss

# The drain comes before the loss, which leaves the node empty.
DRILLS = MAINTENANCE, WINDOW, NODE_LOSS, BALANCE, ROLLBACK = (
    "maintenance",
    "window",
    "node_loss",
    "balance",
    "rollback",
)
_SPELLINGS = {
    **{name: name for name in DRILLS},
    "drain": MAINTENANCE,
    "disarm": WINDOW,
    "return_to_balance": BALANCE,
}
_WORD = re.compile(r"node_loss|return_to_balance|[^\W_]+")
_ALL, _NONE = ("all", "true", "yes"), ("none", "false", "no")


@dataclass(frozen=True)
class DrillOrder:
    live: tuple[str, ...] = ()
    node: str = ""  # as typed
    accept_outage: bool = False
    can_cut_power: bool = False
    has_shell: bool = False

    def node_in(self, cluster: Cluster) -> str:
        return read_node(self.node, "drill_node", cluster) if self.node else ""


@dataclass
class DrillState:
    """What one task of the drill role hands to the next."""

    node: str = ""
    accounts: dict[str, StepReport] = field(default_factory=dict)  # of the drills that ran live
    cut_at: int = 0
    recovered: Mapping[str, str] = field(default_factory=dict)  # as forecast; sid: node
    stranded: list[str] = field(default_factory=list)
    outside_ha: list[str] = field(default_factory=list)

    @classmethod
    def resumed(cls, handed: Mapping[str, Any] | None) -> DrillState:
        given = dict(handed or {})
        accounts = {name: StepReport(**one) for name, one in given.pop("accounts", {}).items()}
        return cls(accounts=accounts, **given)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def parse_drill_order(given: Mapping[str, Any]) -> DrillOrder:
    options = Options(given, "drill_")
    return DrillOrder(
        live=_names(given.get("live")),
        node=options.text("node"),
        accept_outage=options.flag("accept_outage"),
        can_cut_power=options.has("power_off") and options.has("power_on"),
        has_shell=bool(given.get("hosts")),
    )


def _names(value: object) -> tuple[str, ...]:
    words = _WORD.findall(keyword(",".join(map(str, read_items(value)))))
    names: set[str] = set()
    for word in words:
        if word in _ALL:
            names.update(DRILLS)
        elif word not in _NONE:
            names.add(read_choice(word, "evenkeel_drills", _SPELLINGS))
    return tuple(name for name in DRILLS if name in names)


def check_order(cluster: Cluster, order: DrillOrder) -> None:
    order.node_in(cluster)
    problems = []
    if NODE_LOSS in order.live and not order.node:
        problems.append(
            "A live node loss needs its node named. Set drill_node to one of"
            f" {listing(sorted(cluster.nodes), 32)}."
        )
    if NODE_LOSS in order.live and not order.can_cut_power:
        problems.append(
            "A live node loss needs your tasks that cut and restore the power of drill_node."
            " Name their files in drill_power_off_tasks and drill_power_on_tasks."
        )
    if MAINTENANCE in order.live and not order.has_shell:
        problems.append(
            "A live maintenance drill needs a shell on the nodes, since Proxmox has no API for it."
            " Give an inventory with the nodes in the group that evenkeel_nodes names."
        )
    if problems:
        raise InputError(problems)


def check_safe(cluster: Cluster, policy: Policy, loss: Loss, accept_outage: bool) -> None:
    if loss.quorum is not True:
        raise RefusedError(
            f"Without {loss.node} the cluster may lose quorum, and then every node would fence"
            " itself. Add a node or a QDevice first."
        )
    if protected := never_shutdown(cluster, policy).intersection(residents(cluster, loss.node)):
        raise RefusedError(
            f"Cutting the power of {loss.node} would stop {cluster.labels(protected)}, which the"
            " policy's never_shutdown forbids. Choose another drill_node, or move those guests."
        )
    harm = {
        "would find no node to recover on": loss.stranded,
        "would be recovered where it cannot start": loss.unstartable,
        "is outside HA and would stay down": loss.outside_ha,
    }
    outages = [f"{cluster.labels(sids)} {fate}" for fate, sids in harm.items() if sids]
    outages += [f"{node} would run out of memory" for node in loss.overfull]
    if loss.unmeasured:
        outages.append(f"there are no figures for {listing(loss.unmeasured)}")
    if outages and not accept_outage:
        raise RefusedError(
            f"Cutting the power of {loss.node} would cause an outage: {'; '.join(outages)}."
            " Choose another drill_node, move those guests, or set drill_accept_outage=true."
        )
