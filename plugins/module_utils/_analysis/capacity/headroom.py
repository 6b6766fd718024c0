"""How many more guests of one size fit, with the loss of each node survived after every one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..._model.cluster import Cluster
from ..._model.phrases import count, gibibytes
from ..._policy.document import Policy
from ..placement.fit import Fit
from .admission import LIMITS, Admission, Draft, Refusal
from .advice import warnings
from .new_guest import GIB, MIB, NewGuest, next_id
from .packing import Packer

MOST_COUNTED = 10_000
_EFFORT = 3.5e6  # and _EFFORT_A_GUEST more for each guest of the cluster, up to _MOST_EFFORT
_EFFORT_A_GUEST = 5e3
_MOST_EFFORT = 18e6
_BATCH_SHARE = 0.3  # of that effort, on top of it
_WIDER_EFFORT = 1.5e6
_CONFIRMING_EFFORT = 0.1e6
_WIDTHS = (2, 8, 32)
_MOST_TOLD = 3
_RUNS_OUT = {
    "node": "no node is online",
    "threads": "too few nodes have the threads",
    "hardware": "a device, network or CPU type that it needs runs out",
    "rule": "a rule stops the next",
    "storage": "storage stops the next",
    "memory": "memory runs out",
}


@dataclass(frozen=True)
class Headroom:
    sample: NewGuest
    admission: Admission
    placements: Sequence[str]
    limit: str  # one of LIMITS, "search" or "unsafe"
    reasons: Mapping[str, str]  # by node
    lower_bound: bool = False
    at_once: int = 0  # safe as one batch; more than the placements only where counting stopped

    @property
    def size(self) -> str:
        guest = self.sample.guest
        size = guest.maxmem or 0
        memory = gibibytes(size) if size >= GIB else f"{size // MIB} MiB"
        return f"{memory} and {count(int(guest.maxcpu or 0), 'core')}"

    @property
    def summary(self) -> str:
        if self.limit == "unsafe":
            return self._why_unsafe()
        guests = count(len(self.placements), "more guest")
        if self.limit == "search":
            batch = f" As one batch, {self.at_once} are safe." * (
                self.at_once > len(self.placements)
            )
            return (
                f"There is room for at least {guests} of {self.size}, checked after each one. The"
                f" search was cut short, so this is a lower bound.{batch}"
            )
        if self.lower_bound:
            return (
                f"There is room for at least {guests} of {self.size}; then {_RUNS_OUT[self.limit]}."
                " The search was cut short, so this is a lower bound."
            )
        return f"There is room for {guests} of {self.size}; then {_RUNS_OUT[self.limit]}."

    def _why_unsafe(self) -> str:
        told = list(self.reasons.values())
        told[_MOST_TOLD:] = [f"and {len(told) - _MOST_TOLD} more"] if told[_MOST_TOLD:] else []
        remedy = "The audit has the remedy. If the policy accepts its finding, the room is counted."
        if any(loss.overfull for loss in self.admission.losses.values()):
            remedy = "`rebalance` with `rebalance_goal=failover` searches for moves that repair it."
        elif min(self.admission.start.sketch.room.values(), default=0) < 0:
            remedy = "If you overcommit on purpose, set `failover.memory_basis` in the policy."
        return (
            f"The cluster is unsafe already, so there is no room for a guest: {'; '.join(told)}."
            f" {remedy}"
        )

    def as_dict(self) -> dict[str, Any]:
        guest = self.sample.guest
        placed = dict(zip(self.admission.guests, self.placements, strict=False))
        return {
            "count": len(self.placements),
            "placements": list(self.placements),
            "limit": self.limit,
            "reasons": dict(self.reasons),
            "lower_bound": self.lower_bound,
            "at_once": self.at_once,
            "guest": {"memory": (guest.maxmem or 0) >> 20, "cores": guest.maxcpu, "cpu": guest.cpu},
            "summary": self.summary,
            "warnings": warnings(self.admission, placed),
        }


def headroom(cluster: Cluster, policy: Policy, sample: NewGuest) -> Headroom:
    copies = _copies(cluster, policy, sample)
    admission = Admission(cluster, policy, copies)
    if faults := _faults(admission):
        return Headroom(sample, admission, (), "unsafe", faults)
    packer = Packer(admission, admission.guard(), _roomiest_first)
    draft, proven = _fill(packer, copies)
    if not packer.exact and not _is_confirmed(packer, draft):
        packer.exact = True
        draft, proven = _fill(packer, copies)
    nodes, placed = list(draft.nodes.values()), len(draft.nodes)
    later, refusals = packer.step(draft, copies[placed]) if placed < len(copies) else (draft, {})
    if later is not None:
        batch = _at_once(packer, draft, copies)
        return Headroom(sample, admission, nodes, "search", {}, True, batch)
    limit = max((why.limit for why in refusals.values()), key=LIMITS.index)
    reasons = {node: why.text for node, why in sorted(refusals.items())}
    return Headroom(sample, admission, nodes, limit, reasons, not proven, placed)


def _copies(cluster: Cluster, policy: Policy, sample: NewGuest) -> list[NewGuest]:
    """One more than the free memory could hold."""
    budget, first = Fit(cluster, policy.failover).memory, next_id(cluster)
    free = sum(max(0, budget.room(node) or 0) for node in cluster.nodes)
    number = min(MOST_COUNTED, free // (sample.guest.maxmem or 1) + 1)
    name = sample.guest.name or "new"
    return [sample.numbered(vmid, f"{name}-{vmid}") for vmid in range(first, first + number)]


def _roomiest_first(draft: Draft, _one: NewGuest) -> Callable[[str], float]:
    return lambda node: -draft.sketch.room[node]


def _faults(admission: Admission) -> dict[str, str]:
    overfull = {
        node: f"{node} is {gibibytes(-room)} short of memory"
        for node, room in admission.start.sketch.room.items()
        if room < 0
    }
    return dict(sorted({**overfull, **admission.faults}.items()))


def _upper_bound(admission: Admission, copies: Sequence[NewGuest]) -> int:
    """By sums alone, were HA to recover guests in the best possible way."""
    sketch, one = admission.start.sketch, copies[0]
    size, free = one.guest.maxmem or 1, sum(sketch.room.values())
    bounds = [sum(room // size for room in sketch.room.values())]
    for lost, down in admission.guard().items() if admission.cluster.under_ha(one.sid) else ():
        recovered = sum(piece.boot for piece in sketch.residents[lost] if piece.sid not in down)
        bounds.append((free - sketch.room.get(lost, 0) - recovered) // size)
    return min(bounds)


def _allowed_effort(admission: Admission) -> float:
    return min(_MOST_EFFORT, _EFFORT + _EFFORT_A_GUEST * len(admission.cluster.guests))


def _fill(packer: Packer, copies: Sequence[NewGuest]) -> tuple[Draft, bool]:
    """The fullest state that is found, and whether it is known that none is fuller."""
    admission, effort = packer.admission, packer.admission.effort
    until = effort.spent + _allowed_effort(admission)
    most = min(len(copies), _upper_bound(admission, copies))
    best = admission.start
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


def _at_once(packer: Packer, start: Draft, copies: Sequence[NewGuest]) -> int:
    """The most that are found safe as one batch. The states on the way are not replayed."""
    effort, draft = packer.admission.effort, start
    until = effort.spent + _BATCH_SHARE * _allowed_effort(packer.admission)
    copies = copies[: _upper_bound(packer.admission, copies)]
    stride = (len(copies) - len(draft.nodes) + 1) // 2
    while stride and effort.spent < until:
        later = packer.stride(draft, copies[len(draft.nodes) :][:stride])
        if later is draft or isinstance(packer.judge(later), Refusal):
            stride //= 2
        else:
            draft = later
    confirmed = draft is not start and not isinstance(packer.judge_in_full(draft), Refusal)
    return len((draft if confirmed else start).nodes)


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
