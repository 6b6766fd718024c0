"""The place and capacity filters, at 8 nodes and 300 guests and at 32 nodes and 5,000."""

from __future__ import annotations

from ansible_collections.evenkeel.pve.plugins.filter.capacity import capacity
from ansible_collections.evenkeel.pve.plugins.filter.place import place

from .clusters import big_snapshot
from .timing import within

BATCH = [{"name": f"new-{n}", "memory": f"{2 ** (n % 5 + 1)}G", "cores": 4} for n in range(20)]
# Nodes, guests, and the seconds for place and for capacity.
SIZES = ((8, 300, 1, 10), (32, 5000, 15, 60))


def run() -> bool:
    met = [_at_size(*size) for size in SIZES]
    return all(met)


def _at_size(nodes: int, guests: int, to_place: int, to_count: int) -> bool:
    snapshot, size = big_snapshot(nodes, guests), f"{nodes} nodes and {guests:,} guests"

    def placing() -> None:
        if unplaced := place(snapshot, BATCH)["unplaced"]:
            raise RuntimeError(f"Every guest must find a node: {unplaced}")

    def counting() -> None:
        answer = capacity(snapshot)
        if not answer["count"]:
            raise RuntimeError(f"The cluster must have room. {answer['summary']}")
        print(f"  {answer['summary']}")

    placed = within(f"place {len(BATCH)} guests at {size}", placing, to_place)
    return within(f"capacity at {size}", counting, to_count) and placed
