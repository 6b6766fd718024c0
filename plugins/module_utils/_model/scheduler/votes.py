"""Where the members of each keep-together group are: counted once, and then kept up to date."""

from __future__ import annotations

from collections.abc import Callable

Tally = dict[str | None, int]  # by node


class Votes:
    def __init__(self) -> None:
        self._tallies: dict[frozenset[str], Tally] = {}
        self._cast: dict[str, str | None] = {}
        self._counted_in: dict[str, list[Tally]] = {}  # groups may overlap

    def of_partners(
        self, sid: str, group: frozenset[str], vote: Callable[[str], str | None]
    ) -> dict[str, int]:
        """For each node that has any, how many of the others are there."""
        tally = self._tallies.get(group)
        if tally is None:
            tally = self._tallies[group] = {}
            for member in group:
                node = self._cast[member] = vote(member)
                tally[node] = tally.get(node, 0) + 1
                self._counted_in.setdefault(member, []).append(tally)
        own = self._cast[sid]
        return {
            node: others
            for node, votes in tally.items()
            if node and (others := votes - (node == own))
        }

    def change(self, sid: str, node: str | None) -> None:
        for tally in self._counted_in.get(sid, ()):
            tally[self._cast[sid]] -= 1
            tally[node] = tally.get(node, 0) + 1
        self._cast[sid] = node
