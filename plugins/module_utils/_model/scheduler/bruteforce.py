"""The balancer's bruteforce method: the move that leaves the lowest imbalance.

Imbalance rises with (sum of squared loads) / (sum of loads)^2, here called the spread. A move
changes two terms of each sum, so a candidate is scored without visiting the other nodes.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ..load import Amount, load_of
from .bundle import Bundle, Choice

# Spreads this close differ only by rounding. They are a tie, which the earlier candidate wins.
_TIE = 1 - 4e-15


def lowest_imbalance(
    bundles: Sequence[Bundle], used: Mapping[str, Amount], capacity: Mapping[str, Amount]
) -> Choice:
    loads = {node: load_of(amount, capacity[node]) for node, amount in used.items()}
    total, squares = math.fsum(loads.values()), math.fsum(load * load for load in loads.values())
    nodes = {
        node: (load, 0.5 / capacity[node][0], 0.5 / capacity[node][1], *used[node])
        for node, load in loads.items()
    }
    lightest, core_low, byte_low, _cores, _memory = map(min, zip(*nodes.values(), strict=True))
    _load, core_high, byte_high, _cores, _memory = map(max, zip(*nodes.values(), strict=True))

    to_beat, choice = math.inf, (bundles[0], "")
    for bundle in bundles:
        _leader, source, cores, memory, targets = bundle
        load, per_core, per_byte, has_cores, has_memory = nodes[source]
        relief = (cores if cores < has_cores else has_cores) * per_core
        relief += (memory if memory < has_memory else has_memory) * per_byte
        rest, rest_squares = total - relief, squares - relief * (2 * load - relief)
        if to_beat < 1:
            # Skip a bundle that would not win even on the lightest node, were that node of
            # whichever capacity suits it best. This spares nearly all of a large cluster.
            gain = (to_beat * rest - lightest) / (1 - to_beat)
            if gain > (most := cores * core_high + memory * byte_high):
                gain = most
            elif gain < (least := cores * core_low + memory * byte_low):
                gain = least
            if rest_squares + gain * (2 * lightest + gain) >= to_beat * (rest + gain) ** 2:
                continue
        for target in targets:
            if target != source:
                load, per_core, per_byte, _cores, _memory = nodes[target]
                gain = cores * per_core + memory * per_byte
                spread = (rest_squares + gain * (2 * load + gain)) / (rest + gain) ** 2
                if spread < to_beat:
                    to_beat, choice = spread * _TIE, (bundle, target)
    return choice
