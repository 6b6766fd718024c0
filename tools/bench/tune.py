"""The tune filter at 8 nodes, 300 guests and a week of history."""

from __future__ import annotations

from functools import partial

from ansible_collections.evenkeel.pve.plugins.filter.tune import tune

from .clusters import big_snapshot
from .timing import within

SECONDS = 30


def run() -> bool:
    swinging = big_snapshot(8, 300, history=True)
    # The dearest case: an imbalance that no move cures keeps every setting trying all week.
    stalled = big_snapshot(8, 300, history=True)
    stalled["nodes"][0]["cpu"] += 3
    return all(
        [
            within("tune, load that swings daily", partial(tune, swinging), SECONDS),
            within("tune, an imbalance that stays", partial(tune, stalled), SECONDS),
        ]
    )
