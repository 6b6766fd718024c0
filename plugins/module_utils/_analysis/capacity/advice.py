"""Where new guests should go: safe first, then by rules and spreads, then by balance."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._model.cluster import Cluster
from ..._model.load import load_of
from ..._model.phrases import any_one_of, count, listing
from ..._policy.document import Policy
from .admission import Admission, Draft, Guard, Refusal
from .new_guest import NewGuest
from .packing import Packer

_EFFORT = 7e6
_WIDER_EFFORT = 0.5e6
_WIDTHS = (4, 16, 64)
_MOST_DOUBTS = 5
_NOT_TRIED = Refusal("memory", "failover is too tight to try more at once (place it after these)")

_Refusals = Mapping[str, Refusal]  # by node


@dataclass(frozen=True)
class Advice:
    cluster: Cluster  # with the guests that were placed
    placements: Sequence[Mapping[str, Any]]
    unplaced: Sequence[Mapping[str, Any]]
    warnings: Sequence[str]

    def as_dict(self) -> dict[str, Any]:
        keys = ("placements", "unplaced", "warnings")
        return {key: list(getattr(self, key)) for key in keys}


def place(
    cluster: Cluster, policy: Policy, guests: Sequence[NewGuest], *, protect_failover: bool = True
) -> Advice:
    """A guest that exists already is told where it is, so a playbook can run twice."""
    new = [one for one in guests if one.sid not in cluster.guests]
    admission = Admission(cluster, policy, new)
    order = sorted(new, key=lambda one: _difficulty(admission, one))
    # A loss that leaves one guest down has others to recover. They keep their room if that can be.
    wide, needed = (admission.guard(faulty=f) if protect_failover else {} for f in (True, False))
    packer, draft, refused = _confirmed(admission, wide, order)
    if refused and wide != needed:
        laxer = _confirmed(admission, needed, order)
        if len(laxer[1].nodes) > len(draft.nodes):
            packer, draft, refused = laxer
    reasons = _reasons(packer, draft)
    placements, unplaced = [], []
    for one in guests:
        row = {"name": one.guest.name, "vmid": one.guest.vmid}
        if there := cluster.guests.get(one.sid):
            placements.append(row | {"node": there.node, "reason": "It exists already."})
        elif node := draft.nodes.get(one.sid):
            placements.append(row | {"node": node, "reason": reasons[one.sid]})
        else:
            texts = {node: why.text for node, why in sorted(refused[one.sid].items())}
            unplaced.append({"name": one.guest.name, "reasons": texts})
    told = warnings(admission, draft.nodes)
    return Advice(admission.cluster_of(draft), placements, unplaced, told)


def warnings(admission: Admission, placed: Mapping[str, str]) -> list[str]:
    """What an answer does not cover. `placed` has the node of each new guest."""
    told = []
    if admission.enrolment.pending:
        told.append("The cluster differs from the policy. This holds once `apply` has run.")
    losses, faults = admission.losses.items(), admission.faults
    for text, nodes in {
        "is not survived even now": list(faults),
        "is not fully survived, which the policy accepts": [
            name for name, loss in losses if loss.survived is False and name not in faults
        ],
        "cannot be fully judged": [name for name, loss in losses if loss.survived is None],
    }.items():
        if nodes:
            told.append(f"The loss of {any_one_of(nodes)} {text}. The audit says why.")
    seen = {name for node in admission.cluster.nodes.values() for name in node.storage_free or ()}
    if unseen := {str(one.storage) for one in admission.guests.values() if one.disk} - seen:
        told.append(f"The free space of {listing(sorted(unseen))} is unknown, and was not checked.")
    if doubts := admission.doubts(placed):
        told.append(f"Check by hand, or for a typing error: {'; '.join(doubts[:_MOST_DOUBTS])}.")
    if any(one.config is None for one in admission.cluster.guests.values() if one.running):
        told.append("Guests whose configuration was not read are assumed to start on any node.")
    return told


def _difficulty(admission: Admission, one: NewGuest) -> tuple[int, int]:
    """Those with the fewest nodes go first, and of them the largest."""
    refusals = admission.refusals(admission.start, one).values()
    return -sum(why.limit != "memory" for why in refusals), -(one.guest.maxmem or 0)


def _by_balance(admission: Admission, draft: Draft, one: NewGuest) -> Callable[[str], float]:
    """Imbalance rises with the sum of the squared loads over the square of their sum."""
    sketch = draft.sketch
    loads = {node: sketch.load(node) for node in sketch.online}
    total, squares = sum(loads.values()), sum(load * load for load in loads.values())

    def spread_with_it(node: str) -> float:
        gain = load_of(sketch.weight(admission.piece(one, node), node), sketch.capacity[node])
        return (squares + gain * (2 * loads[node] + gain)) / ((total + gain) ** 2 or 1)

    return spread_with_it


def _confirmed(
    admission: Admission, guard: Guard, order: Sequence[NewGuest]
) -> tuple[Packer, Draft, dict[str, _Refusals]]:
    """Where the full replay disagrees with the sketch, it leads the search itself."""
    packer = Packer(admission, guard, lambda draft, one: _by_balance(admission, draft, one))
    draft, refused = _pack(packer, order)
    if draft.nodes and not packer.exact and isinstance(packer.judge_in_full(draft), Refusal):
        packer.exact = True
        draft, refused = _pack(packer, order)
    return packer, draft, refused


def _pack(packer: Packer, order: Sequence[NewGuest]) -> tuple[Draft, dict[str, _Refusals]]:
    admission, effort = packer.admission, packer.admission.effort
    until = effort.spent + _EFFORT
    draft, refused = _greedy(packer, admission.start, order, until)
    # No other choice for the rest helps a guest that has no node even on its own.
    hopeful = [one for one in order if packer.options(admission.start, one)[0]]
    wider_until = min(until, effort.spent + _WIDER_EFFORT)
    for width in _WIDTHS if len(hopeful) > 1 else ():
        if len(draft.nodes) == len(hopeful):
            break
        found = packer.widen(admission.start, hopeful, width, wider_until, skip=True)
        if len(found.draft.nodes) > len(draft.nodes):
            left = [one for one in order if one.sid not in found.draft.nodes]
            draft, refused = _greedy(packer, found.draft, left, until)
        if found.complete:
            break
    return draft, refused


def _greedy(
    packer: Packer, draft: Draft, order: Sequence[NewGuest], until: float
) -> tuple[Draft, dict[str, _Refusals]]:
    """As many at once as prove safe together: all at first, then half as many, down to one."""
    admission = packer.admission
    refused: dict[str, _Refusals] = {}
    by_kind: dict[int, _Refusals] = {}  # since the last guest was placed
    done, stride = 0, len(order)
    while done < len(order):
        one, later = order[done], None
        nodes, refusals = packer.options(draft, one)
        if not nodes or admission.kind(one) in by_kind:
            refused[one.sid] = by_kind.get(admission.kind(one), refusals)
        elif admission.effort.spent > until:
            refused[one.sid] = refusals | dict.fromkeys(nodes, _NOT_TRIED)
        elif stride > 1:
            later = packer.stride(draft, order[done : done + stride])
            if isinstance(packer.judge(later), Refusal):
                stride = (len(later.nodes) - len(draft.nodes)) // 2
                continue
        else:
            later, refusals = packer.step(draft, one)
            if later is None:
                refused[one.sid] = by_kind[admission.kind(one)] = refusals
        done += 1 if later is None else len(later.nodes) - len(draft.nodes)
        if later is not None:
            draft, by_kind = later, {}
    return draft, refused


def _reasons(packer: Packer, final: Draft) -> dict[str, str]:
    admission, draft, reasons = packer.admission, packer.admission.start, {}
    for sid, node in final.nodes.items():
        one = admission.guests[sid]
        nodes, refusals = packer.options(draft, one)
        parts = ["It fits, and every node loss that was survived still is"]
        if barred := sorted(name for name, why in refusals.items() if why.limit == "rule"):
            parts.append(f"Rules keep it off {listing(barred)}")
        if spread := admission.enrolment.spread_of.get(sid):
            members = count(packer.crowding(draft, one, node), "member")
            parts.append(f"Spread {spread.spread.name} had {members} in {spread.zone_of(node)}")
        if len(nodes) == 1:
            parts.append("No other node can take it")
        elif node == nodes[0]:
            parts.append(f"Of the nodes that suit it, {node} leaves the lowest imbalance")
        else:
            alone = len(admission.guests) == 1
            verdict = packer.judge(admission.put(draft, one, nodes[0])) if alone else None
            why = verdict.text if isinstance(verdict, Refusal) else "fewer guests fit safely"
            parts.append(f"The first choice was {nodes[0]}, but with it there, {why}")
        reasons[sid] = ". ".join(parts) + "."
        draft = admission.put(draft, one, node)
    return reasons
