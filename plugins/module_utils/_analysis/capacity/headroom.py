"""How many more guests of one size fit, with the loss of each node survived after every one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..._model.cluster import Cluster
from ..._model.phrases import count, gibibytes, listing
from ..._policy.document import Policy
from ..placement.fit import Fit
from .admission import LIMITS, Admission, Draft, Refusal
from .advice import warnings
from .new_guest import NewGuest, next_id
from .packing import Packer
from .sketch import Outcome

MOST_COUNTED = 10_000
_EFFORT = 4e6  # and _EFFORT_A_GUEST more for each guest of the cluster, up to _MOST_EFFORT
_EFFORT_A_GUEST = 5e3
_MOST_EFFORT = 24e6
_WIDER_EFFORT = 1.5e6
_CONFIRMING_EFFORT = 0.1e6
_WIDTHS = (2, 8, 32)
_MARGIN_GUESTS = 2  # a new guest may change HA's picks, so a node may get this many more
_RUNS_OUT = {
    "node": "no node is online",
    "threads": "too few nodes have the threads",
    "hardware": "a device, network or CPU type that it needs runs out",
    "rule": "a rule stops the next",
    "storage": "storage stops the next",
    "memory": "memory runs out",
    "search": "counting stopped",
}


@dataclass(frozen=True)
class Headroom:
    sample: NewGuest
    admission: Admission
    placements: Sequence[str]
    limit: str  # one of LIMITS, "search" or "unsafe"
    reasons: Mapping[str, str]  # by node
    lower_bound: bool = False

    @property
    def size(self) -> str:
        guest = self.sample.guest
        return f"{gibibytes(guest.maxmem or 0)} and {count(int(guest.maxcpu or 0), 'core')}"

    @property
    def summary(self) -> str:
        if self.limit == "unsafe":
            why = listing(self.reasons.values(), 3)
            return f"The cluster is unsafe already, so there is no room for a guest: {why}."
        guests = count(len(self.placements), "more guest")
        if self.lower_bound:
            return (
                f"There is room for at least {guests} of {self.size}; then {_RUNS_OUT[self.limit]}."
                " The search was cut short, so this is a lower bound."
            )
        return f"There is room for {guests} of {self.size}; then {_RUNS_OUT[self.limit]}."

    def as_dict(self) -> dict[str, Any]:
        guest = self.sample.guest
        return {
            "count": len(self.placements),
            "placements": list(self.placements),
            "limit": self.limit,
            "reasons": dict(self.reasons),
            "lower_bound": self.lower_bound,
            "guest": {"memory": (guest.maxmem or 0) >> 20, "cores": guest.maxcpu, "cpu": guest.cpu},
            "summary": self.summary,
            "warnings": warnings(self.admission),
        }


def headroom(cluster: Cluster, policy: Policy, sample: NewGuest) -> Headroom:
    copies = _copies(cluster, policy, sample)
    admission = Admission(cluster, policy, copies)
    if faults := _faults(admission):
        return Headroom(sample, admission, (), "unsafe", faults)
    packer = Packer(admission, lambda draft, _one: lambda node: -draft.sketch.room[node])
    draft, proven = _fill(packer, copies)
    if not packer.exact and not _is_confirmed(packer, draft):
        packer.exact = True
        draft, proven = _fill(packer, copies)
    placed = len(draft.nodes)
    later, refusals = packer.step(draft, copies[placed]) if placed < len(copies) else (draft, {})
    if later is not None:
        return Headroom(sample, admission, list(draft.nodes.values()), "search", {}, True)
    limit = max((why.limit for why in refusals.values()), key=LIMITS.index)
    reasons = {node: why.text for node, why in sorted(refusals.items())}
    return Headroom(sample, admission, list(draft.nodes.values()), limit, reasons, not proven)


def _copies(cluster: Cluster, policy: Policy, sample: NewGuest) -> list[NewGuest]:
    """One more than the free memory could hold."""
    budget, first = Fit(cluster, policy.failover).memory, next_id(cluster)
    free = sum(max(0, budget.room(node) or 0) for node in cluster.nodes)
    number = min(MOST_COUNTED, free // (sample.guest.maxmem or 1) + 1)
    name = sample.guest.name or "new"
    return [sample.numbered(vmid, f"{name}-{vmid}") for vmid in range(first, first + number)]


def _faults(admission: Admission) -> dict[str, str]:
    faults = {
        node: f"{node} is {gibibytes(-room)} short of memory"
        for node, room in admission.start.sketch.room.items()
        if room < 0
    }
    for node, loss in admission.losses.items():
        if loss.quorum is False:
            faults[node] = f"if {node} is lost, the others have no quorum"
        elif loss.survived is False:
            faults[node] = admission.refusal_for(admission.start, node, Outcome.of(loss)).text
    return dict(sorted(faults.items()))


def _upper_bound(admission: Admission, copies: Sequence[NewGuest]) -> int:
    """By sums alone, were HA to recover guests in the best possible way."""
    sketch, one = admission.start.sketch, copies[0]
    size, free = one.guest.maxmem or 1, sum(sketch.room.values())
    bounds = [sum(room // size for room in sketch.room.values())]
    for lost, room in sketch.room.items() if admission.cluster.under_ha(one.sid) else ():
        bounds.append((free - room - sum(piece.boot for piece in sketch.residents[lost])) // size)
    return min(bounds)


def _fill(packer: Packer, copies: Sequence[NewGuest]) -> tuple[Draft, bool]:
    """The fullest state that is found, and whether it is known that none is fuller."""
    admission, effort = packer.admission, packer.admission.effort
    allowed = min(_MOST_EFFORT, _EFFORT + _EFFORT_A_GUEST * len(admission.cluster.guests))
    until, most = effort.spent + allowed, min(len(copies), _upper_bound(admission, copies))
    best = admission.start
    if most * packer.cost(best) * (1 + most / (2 * len(admission.cluster.guests) + 1)) > allowed:
        best = _in_strides(packer, copies[:most], until)
    while len(best.nodes) < most and effort.spent < until:
        later, refusals = packer.step(best, copies[len(best.nodes)])
        if later is None:
            if _holds_for_any_choice(admission, best, copies[len(best.nodes)], refusals):
                return best, True
            break
        best = later
    share = min(_WIDER_EFFORT, until - effort.spent) / len(_WIDTHS)
    for width in _WIDTHS:
        # Choose again for as many of the last guests as the effort pays for.
        again = int(share / (width * len(best.sketch.online) * packer.cost(best) or 1))
        if len(best.nodes) >= most or again < 2:
            break
        kept = max(0, len(best.nodes) + 1 - again)
        start = next(islice(_states(admission, best), kept, None))
        found = packer.widen(start, copies[kept:most], width, effort.spent + 2 * share, skip=False)
        best = max(best, found.draft, key=lambda draft: len(draft.nodes))
        if found.complete and not kept:
            return best, len(best.nodes) < MOST_COUNTED
    return best, most <= len(best.nodes) < MOST_COUNTED


def _holds_for_any_choice(
    admission: Admission, draft: Draft, one: NewGuest, refusals: Mapping[str, Refusal]
) -> bool:
    """Whether the next guest is stopped by what no other choice of nodes would change."""
    if not draft.nodes or one.sid in admission.enrolment.refused:
        return True
    at_first = admission.refusals(admission.start, one)
    by_now = admission.refusals(draft, one)
    limits = {by_now[node].limit if node in by_now else None for node in refusals.keys() - at_first}
    return limits == {"storage"}


def _in_strides(packer: Packer, copies: Sequence[NewGuest], until: float) -> Draft:
    """Many guests for one replay, as long as it leaves a margin on every node."""
    admission, draft = packer.admission, packer.admission.start
    sizes: Counter[object] = Counter({None: copies[0].guest.maxmem or 0})
    for pieces in draft.sketch.residents.values():
        for piece in pieces:
            sizes[piece.group or piece.sid] += piece.boot
    margin, stride = _MARGIN_GUESTS * max(sizes.values()), len(copies) // 2
    while stride > 1 and admission.effort.spent < until:
        later = packer.stride(draft, copies[len(draft.nodes) :][:stride])
        outcomes = None if later is draft else packer.judge(later)
        if isinstance(outcomes, Mapping) and all(
            left >= margin for outcome in outcomes.values() for left in outcome.spare.values()
        ):
            draft = later
        else:
            stride //= 2
    return draft


def _is_confirmed(packer: Packer, draft: Draft) -> bool:
    """The full replay judges the last state, and those before it that the effort pays for."""
    number = 1 + int(_CONFIRMING_EFFORT / packer.full_cost(draft))
    states = islice(_states(packer.admission, draft), max(1, len(draft.nodes) + 1 - number), None)
    return not any(isinstance(packer.judge_in_full(state), Refusal) for state in states)


def _states(admission: Admission, draft: Draft) -> Iterator[Draft]:
    """The start, and the state after each of its guests."""
    state = admission.start
    yield state
    for sid, node in draft.nodes.items():
        state = admission.put(state, admission.guests[sid], node)
        yield state
