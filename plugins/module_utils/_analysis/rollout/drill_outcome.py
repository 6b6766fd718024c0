"""A live drill's outcome, held against its forecast."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._model.cluster import BUSY, ROUND_SECONDS, Cluster
from ..._model.config import Crs
from ..._model.phrases import count, duration, listing, percent
from ..._model.report import StepReport
from ..._model.scheduler.forecast import Forecast, forecast
from ..history.indicators import Indicators
from .drill_forecast import MOST_MOVES
from .drill_plan import BALANCE, MAINTENANCE, NODE_LOSS, DrillState
from .gates import in_transit


def recovery_pending(cluster: Cluster, state: DrillState) -> str | None:
    """What is still under way after the power cut; None once HA has done all that it will."""
    manager, node = cluster.manager, state.node
    if manager is None or manager.node_status.get(node) == "online":
        return f"HA still shows {node} as online"
    waiting = []
    for sid in [*state.recovered, *state.stranded]:
        service = manager.services.get(sid)
        if service is None or service.state == "error":
            continue
        starting = service.state == "started" and (service.node == node or not service.running)
        overdue = service.state == "recovery" and sid not in state.stranded
        if starting or overdue or service.state in BUSY:
            waiting.append(f"{sid} is {service.state} on {service.node}")
    return listing(waiting, 3) or None


def loss_report(cluster: Cluster, state: DrillState, seconds: int) -> StepReport:
    services = cluster.services
    landed = {
        sid: service.node
        for sid in [*state.recovered, *state.stranded]
        if (service := services.get(sid)) and service.state == "started"
    }
    report = _compared(NODE_LOSS, cluster, state.recovered, landed)
    if report.status == "done":
        report.summary = (
            f"{state.node} lost its power. HA recovered {count(len(landed), 'guest')} in"
            f" {duration(seconds)}, {_agreement(state.recovered, landed)}."
        )
    if state.stranded:
        report.notes.append(f"Stranded, as accepted: {cluster.labels(state.stranded)}.")
    return report


def drain_report(cluster: Cluster, node: str, result: Mapping[str, Any]) -> StepReport:
    """From what the rolling_maintenance role reports."""
    expected, outcome = result["drains"][0]["moves"], result["nodes"][node]
    report = _compared(MAINTENANCE, cluster, expected, outcome["moved"])
    if report.status == "done":
        away = outcome["not_returned"]
        report.summary = (
            f"{node} was drained of {count(len(outcome['moved']), 'guest')},"
            f" {_agreement(expected, outcome['moved'])}. "
            + (f"{cluster.labels(away)} did not return." if away else "All returned.")
        )
    return report


def balancing_pending(cluster: Cluster) -> str | None:
    if state := in_transit(cluster, cluster.resources):
        return state
    ahead = forecast(cluster, max_moves=1)
    return f"the imbalance is {percent(ahead.imbalance)}" if ahead.migrations else None


def seconds_of_holding(cluster: Cluster) -> int:
    """How long the balancer will wait before its moves, which no timeout should count."""
    moves = forecast(cluster, max_moves=MOST_MOVES).migrations
    return (len(moves) + 1) * cluster.crs.hold_duration * ROUND_SECONDS


def time_to_settle(ahead: Forecast, crs: Crs) -> str:
    moves, hold = len(ahead.migrations), crs.hold_duration * ROUND_SECONDS
    return (
        f"The balancer should make {count(moves, 'move')} and waits {duration(hold)} before each,"
        f" so this drill takes at least {duration(moves * hold)}."
    )


def balance_report(ahead: Forecast, seen: Indicators, imbalance: float | None) -> StepReport:
    report = StepReport(BALANCE, indicators=seen.as_dict())
    report.summary = (
        f"The balancer settled at {percent(imbalance)}, from {percent(ahead.imbalance)},"
        f" after {count(len(seen.balancer_moves), 'migration')}. The forecast was"
        f" {percent(ahead.final_imbalance)} after"
        f" {sum(1 + len(move.partners) for move in ahead.migrations)}."
    )
    if found := seen.breaches():
        report.status, report.summary = "failed", " ".join(found)
    return report


def _compared(
    name: str, cluster: Cluster, expected: Mapping[str, str], landed: Mapping[str, str]
) -> StepReport:
    """Who gets away must be as forecast. Where to hangs on the load of that very minute."""
    report = StepReport(name)
    report.table(
        "Forecast and outcome",
        ["Guest", "Forecast", "Outcome"],
        [
            (cluster.label(sid), expected.get(sid, "no node"), landed.get(sid, "no node"))
            for sid in sorted({*expected, *landed})
        ],
    )
    if differing := expected.keys() ^ landed.keys():
        report.status = "failed"
        report.summary = (
            f"{cluster.labels(differing)} did not end as forecast. Look at the HA status and"
            " at the task log of each."
        )
    return report


def _agreement(expected: Mapping[str, str], landed: Mapping[str, str]) -> str:
    same = sum(landed[sid] == node for sid, node in expected.items())
    return f"{'each' if same == len(expected) else same} on the node that was forecast"
