"""How large a policy may be. Beyond these a mistake is far likelier than a need."""

from __future__ import annotations

from collections.abc import Mapping

from .._model.errors import InputError

MOST_BYTES = 16 * 2**20
MOST_VALUES = 1_000_000  # with every YAML alias expanded
MOST_DEPTH = 20
MOST_RESOURCES = 20_000
MOST_RULES = 5_000
WIDEST_RANGE = 1_000_000
LONGEST_COMMENT = 4_000  # Proxmox takes 4,096; the rest is for our mark on a rule that makes way
MOST_MISTAKES = 200
QUERY_STEPS = 250  # for each guest; a comparison takes about four


def check_extent(values: int, depth: int) -> None:
    if values > MOST_VALUES:
        raise InputError(
            f"The policy expands to more than the limit of {MOST_VALUES:,} values."
            " Look for YAML aliases that repeat one another, or select guests by tag or range."
        )
    if depth > MOST_DEPTH:
        raise InputError(
            f"The policy is nested deeper than the limit of {MOST_DEPTH} levels."
            " Look for stray brackets, or a YAML alias that holds itself."
        )


def check_size(data: object) -> None:
    """Walk level by level, so that data which repeats or holds itself is refused early."""
    level, values, depth = [data], 0, 0
    while level:
        below: list[object] = []
        for item in level:
            if isinstance(item, Mapping | list | tuple):
                values += len(item)
                check_extent(values, depth)
                below.extend(item.values() if isinstance(item, Mapping) else item)
        level, depth = below, depth + 1
