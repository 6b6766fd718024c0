"""The plan_moves filter: on the recorded cases, and at 32 nodes and 5,000 guests."""

from __future__ import annotations

import time
from functools import partial

from ansible_collections.evenkeel.pve.plugins.filter.plan_moves import plan_moves
from tests.support.recordings import cases

from .clusters import big_snapshot
from .timing import within

SECONDS_A_CASE = 2
EXTRA_MOVES = 0.02
LONG_PLAN = 50


def run() -> bool:
    return all([_recorded(), _large()])


def _recorded() -> bool:
    reachable = reached = moved = optimum = 0
    times = []
    for case in cases("plans/plans"):
        work = partial(plan_moves, case["cluster"], **case["ask"], protect_failover=False)
        began = time.process_time()
        plan = work()
        times.append((time.process_time() - began, case["id"], work))
        reachable += case["expect"]["reachable"]
        if plan["reached"]:
            reached += 1
            moved, optimum = moved + plan["migrations"], optimum + case["expect"]["best"]
    print(f"  reached {reached} of {reachable}, in {moved} migrations; the optimum is {optimum}")
    _seconds, name, slowest = max(times)
    fast = within(f"the slowest of {len(times)} cases, {name}", slowest, SECONDS_A_CASE, repeat=3)
    return fast and reached == reachable and moved <= optimum * (1 + EXTRA_MOVES)


def _large() -> bool:
    snapshot = big_snapshot()

    def work() -> None:
        plan = plan_moves(snapshot, target=0, max_moves=LONG_PLAN)
        if plan["migrations"] < LONG_PLAN:
            raise RuntimeError(f"The plan must have {LONG_PLAN} moves. {plan['summary']}")

    return within(f"{LONG_PLAN} moves at 32 nodes and 5,000 guests", work, 10, repeat=3)
