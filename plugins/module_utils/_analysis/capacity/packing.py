"""The search for nodes for new guests, such that no node's loss becomes fatal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .admission import Admission, Draft, Guard, Refusal
from .new_guest import NewGuest
from .sketch import Outcome

Preference = Callable[[Draft, NewGuest], Callable[[str], float]]  # gives a key: lower is better
_Outcomes = Mapping[str, Outcome]  # by lost node


@dataclass(frozen=True)
class Widened:
    draft: Draft
    complete: bool  # no safe state was left unexplored


class Packer:
    """Asks the sketch, or with `exact` the full replay, which is many times slower."""

    def __init__(self, admission: Admission, guard: Guard, preference: Preference) -> None:
        self.admission, self._guard, self._preference = admission, guard, preference
        self._suspects = list(guard)
        self.exact = not all(
            admission.start.sketch.lose(node).excusing(down).survived
            for node, down in guard.items()
        )

    def cost(self, draft: Draft) -> float:
        """Of judging one state."""
        return self.full_cost(draft) if self.exact else draft.sketch.replay_cost

    def full_cost(self, draft: Draft) -> float:
        cluster = self.admission.cluster
        return (len(cluster.guests) + len(draft.nodes) + 10) * (100 + 8 * len(cluster.nodes))

    def judge(self, draft: Draft, *, briefly: bool = True) -> _Outcomes | Refusal:
        """The outcomes have all their figures only if it is not done `briefly`."""
        if self.exact:
            return self.judge_in_full(draft)
        outcomes = {}
        for node in self._suspects:
            outcome = draft.sketch.lose(node, briefly=briefly).excusing(self._guard[node])
            outcomes[node] = outcome
            if not outcome.survived:
                self._suspects.sort(key=node.__ne__)  # the next state may well fail here too
                return self.admission.refusal_for(draft, node, outcome)
        return outcomes

    def judge_in_full(self, draft: Draft) -> _Outcomes | Refusal:
        admission = self.admission
        admission.effort.spent += self.full_cost(draft)
        losses, outcomes = admission.replay(draft) if self._guard else {}, {}
        for node, down in self._guard.items():
            loss, before = losses[node], admission.losses[node]
            outcomes[node] = outcome = Outcome.of(loss).excusing(down)
            if not outcome.survived:
                return admission.refusal_for(draft, node, outcome)
            if (loss.in_doubt or loss.unmeasured) and not (before.in_doubt or before.unmeasured):
                doubts = [reason.text for each in loss.in_doubt.values() for reason in each]
                why = next(iter(doubts), "figures are missing")
                return Refusal("hardware", f"the loss of {node} may not be survived: {why}")
        return outcomes

    def options(self, draft: Draft, one: NewGuest) -> tuple[list[str], dict[str, Refusal]]:
        """The nodes where it fits, best first, and why not the others."""
        admission, refusals = self.admission, self.admission.refusals(draft, one)
        rules, room = admission.fit.rules, draft.sketch.room
        preferred = rules.preferred(one.sid, room)
        to_come = (rules.group(one.sid) & admission.guests.keys()) - draft.nodes.keys()
        memory = sum(admission.guests[sid].guest.maxmem or 0 for sid in to_come)
        key = self._preference(draft, one)
        nodes = sorted(
            (node for node in room if node not in refusals),
            key=lambda node: (
                room[node] < memory,
                node not in preferred,
                self.crowding(draft, one, node),
                key(node),
            ),
        )
        admission.effort.spent += 5 * len(nodes) + len(to_come) / 5
        return nodes, refusals

    def crowding(self, draft: Draft, one: NewGuest, node: str) -> int:
        """How many members of its spread that node's zone has."""
        spread = self.admission.enrolment.spread_of.get(one.sid)
        return draft.members[spread.spread.name, spread.zone_of(node)] if spread else 0

    def step(self, draft: Draft, one: NewGuest) -> tuple[Draft | None, dict[str, Refusal]]:
        """On the best node that is safe. Without one, every node has a refusal."""
        nodes, refusals = self.options(draft, one)
        for node in nodes:
            later = self.admission.put(draft, one, node)
            verdict = self.judge(later)
            if not isinstance(verdict, Refusal):
                return later, refusals
            refusals[node] = verdict
        return None, refusals

    def stride(self, draft: Draft, guests: Sequence[NewGuest]) -> Draft:
        """Each on its best node, failover aside, up to the first that fits nowhere."""
        for one in guests:
            nodes, _refusals = self.options(draft, one)
            if not nodes:
                break
            draft = self.admission.put(draft, one, nodes[0])
        return draft

    def widen(
        self, draft: Draft, guests: Sequence[NewGuest], width: int, until: float, *, skip: bool
    ) -> Widened:
        """Keep the `width` roomiest safe states after each guest.

        A guest that fits into none of them ends the search, or with `skip` is left out.
        """
        beam, complete = [draft], True
        for one in guests:
            found: dict[object, tuple[tuple[int, float], Draft] | None] = {}
            for earlier in beam:
                for node in self.options(earlier, one)[0]:
                    if self.admission.effort.spent > until:
                        return Widened(beam[0], False)
                    later = self.admission.put(earlier, one, node)
                    if (key := self._identity(later)) not in found:
                        found[key] = self._rated(later, one)
            safe = sorted(filter(None, found.values()), key=lambda rated: rated[0])
            if not safe and not skip:
                break
            complete &= len(safe) <= width
            beam = [later for _rating, later in safe[:width]] or beam
        return Widened(beam[0], complete)

    def _identity(self, draft: Draft) -> object:
        kinds = map(self.admission.kind, map(self.admission.guests.__getitem__, draft.nodes))
        self.admission.effort.spent += len(draft.nodes) / 2
        return frozenset(Counter(zip(kinds, draft.nodes.values(), strict=True)).items())

    def _rated(self, draft: Draft, one: NewGuest) -> tuple[tuple[int, float], Draft] | None:
        """Even spreads first. Then each node counts by how close any loss brings it to full."""
        outcomes = self.judge(draft, briefly=False)
        if isinstance(outcomes, Refusal):
            return None
        size = one.guest.maxmem or 1
        tightness = sum(
            size / (size + max(0, outcomes[lost].spare.get(node, room)))
            for lost in sorted(outcomes)
            for node, room in draft.sketch.room.items()
            if node != lost
        )
        return (sum(number**2 for number in draft.members.values()), tightness), draft
