"""Tuning, the pilot and plans on recorded load, judged on the week that follows each snapshot.

The clusters and their judge are not part of the project: see docs/benchmarks.md.
"""

from __future__ import annotations

import runpy
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from ansible_collections.evenkeel.pve.plugins.filter.plan_moves import plan_moves
from ansible_collections.evenkeel.pve.plugins.filter.tune import tune
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.safeguards.pilot import (
    PilotPlanner,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.document import (
    DEFAULT_MIGRATIONS_PER_HOUR,
)
from ansible_collections.evenkeel.pve.plugins.plugin_utils._filters import wanted_cluster

DATA = Path(__file__).resolve().parents[3] / "shared" / "real-load"
DAY = 86_400

Case = Mapping[str, Any]
Judge = Mapping[str, Callable[..., Any]]
Figures = dict[str, float]


def run() -> bool:
    if not DATA.is_dir():
        print("  skipped: ../shared/real-load is absent")
        return True
    judge = runpy.run_path(str(DATA / "judge.py"))
    return print_table(judge, map(judge["read_case"], sorted(DATA.glob("cases/*.json.gz"))))


def print_table(judge: Judge, cases: Iterable[Case]) -> bool:
    rows = [{**_tuned(judge, case), **_planned(judge, case), **_failover(case)} for case in cases]
    total: dict[str, float] = defaultdict(int)  # so that a count prints as one
    for row in rows:
        for key, value in row.items():
            total[key] += value
    mean = {key: value / len(rows) for key, value in total.items()}
    forecast, made, tuned = total["forecast"], total["made"], total["tuned"]
    slowest = max(row["plan_seconds"] for row in rows)
    table = [
        (
            "tuned: moves a cluster, bounces, mean imbalance",
            f"{mean['moves']:.1f}, {total['bounces']}, {mean['imbalance']:.2f} %",
            "14, 0, 5.6 %",
            mean["moves"] <= 14 and not total["bounces"] and mean["imbalance"] <= 5.6,
        ),
        (
            "migrations forecast, against those made",
            f"{forecast} against {made}",
            "within 15 %",
            abs(forecast - made) <= 0.15 * made,
        ),
        ("the forecast's range held", f"on {total['held']} of {tuned}", "none", True),
        (
            "the default pilot moves a guest within its day",
            f"on {total['pilot']} of {tuned}",
            "5 in 6",
            6 * total["pilot"] >= 5 * tuned,
        ),
        (
            "ten planned moves: mean imbalance, hours above",
            f"{mean['ten_mean']:.2f} %, {mean['ten_hours']:.0f}",
            "4.50 %, 27",
            mean["ten_mean"] <= 4.5 and mean["ten_hours"] <= 27,
        ),
        (
            "the case's k moves: mean, p95",
            f"{mean['k_mean']:.2f} %, {mean['k_p95']:.1f}",
            "4.90 %, 9.2",
            mean["k_mean"] <= 4.9 and mean["k_p95"] <= 9.2,
        ),
        ("the slowest plan, CPU time", f"{slowest:.1f} s", "3 s", slowest <= 3),
        (
            "losses survived now that fail at next week's peak",
            f"{total['failing']} of {total['survived']}, {total['warned']} warned of",
            "each warned of",
            total["warned"] == total["failing"],
        ),
        ("warned of, and survived at that peak", f"{total['needless']}", "none", True),
    ]
    for label, figures, target, met in table:
        aim = "" if target == "none" else f"target {target}"
        print(f"  {label:50} {figures:24} {aim}{'' if met else '   MISSED'}".rstrip(), flush=True)
    return all(met for *_row, met in table)


def _tuned(judge: Judge, case: Case) -> Figures:
    tuning = tune(case["snapshot"])
    crs, expected = tuning["recommended"], tuning["expected"]
    week = judge["replay_crs"](case, crs)
    figures = {"moves": week["migrations"], "bounces": week["bounces"], "imbalance": week["mean"]}
    if expected is None:
        return figures
    made, (fewest, most) = len(week["moves"]), expected["migrations_range"]
    return figures | {
        "tuned": 1,
        "forecast": expected["migrations"],
        "made": made,
        "held": fewest <= made <= most,
        "pilot": _pilot_moves(judge, case, crs),
    }


def _pilot_moves(judge: Judge, case: Case, crs: Mapping[str, Any]) -> bool:
    snapshot, future = case["snapshot"], case["future"]
    planner = PilotPlanner(
        wanted_cluster(snapshot, {"crs": crs}), DAY, DEFAULT_MIGRATIONS_PER_HOUR, True
    )
    pilot = planner.plan(None)
    pinned = [
        {**row, "auto-rebalance": row["sid"] in pilot.guests} for row in snapshot["resources"]
    ]
    samples = DAY // future["step"]
    first_day = {
        sid: {key: column[:samples] for key, column in use.items()}
        for sid, use in future["guests"].items()
    }
    trial = {
        "snapshot": {**snapshot, "resources": pinned},
        "future": {**future, "guests": first_day},
    }
    day = judge["replay_crs"](trial, {**crs, "margin": pilot.margin or crs["margin"]})
    return bool(day["moves"]) and not day["bounces"]


def _planned(judge: Judge, case: Case) -> Figures:
    scores, seconds = [], []
    for moves in (10, case["k"]):
        began = time.process_time()
        plan = plan_moves(case["snapshot"], over="week", target=0, min_gain=0, max_moves=moves)
        seconds.append(time.process_time() - began)
        scores.append(judge["score_moves"](case, plan["moves"]))
    ten, few = scores
    return {
        "ten_mean": ten["mean"],
        "ten_hours": ten["hours_above"],
        "k_mean": few["mean"],
        "k_p95": few["p95"],
        "plan_seconds": max(seconds),
    }


def _failover(case: Case) -> Figures:
    now, then = audit(case["snapshot"]), audit(_at_next_peak(case))
    survived = {node for node, loss in now["failover"].items() if loss["survived"]}
    failing = {node for node in survived if then["failover"][node]["survived"] is False}
    named = {one["id"]: survived.intersection(one["subjects"]) for one in now["findings"]}
    warned = named.get("failover-memory-at-peak", set())
    return {
        "survived": len(survived),
        "failing": len(failing),
        "warned": len(failing & warned),
        "needless": len(warned - failing),
    }


def _at_next_peak(case: Case) -> dict[str, Any]:
    """The snapshot when the guests use the most memory in the week that follows."""
    snapshot, future = case["snapshot"], case["future"]["guests"]
    used = list(map(sum, zip(*(use["mem"] for use in future.values()), strict=True)))
    peak = used.index(max(used))
    nodes = {row["node"]: {**row, "history": None} for row in snapshot["nodes"]}
    guests = [{**row, "history": None} for row in snapshot["guests"]]
    for guest in guests:
        if use := future.get(f"{'ct' if guest['type'] == 'lxc' else 'vm'}:{guest['vmid']}"):
            cpu, mem, node = use["cpu"][peak] / 1000, use["mem"][peak] << 20, nodes[guest["node"]]
            node["cpu"] += (cpu - guest["cpu"]) * guest["maxcpu"] / node["maxcpu"]
            node["mem"] += mem - guest["mem"]
            guest.update(cpu=cpu, mem=mem)
    return {**snapshot, "nodes": list(nodes.values()), "guests": guests}
