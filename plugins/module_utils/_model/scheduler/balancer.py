"""Proxmox's load balancer: when it acts, what it may move, and which move it takes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

from ..load import Amount, imbalance, load_of
from .bruteforce import lowest_imbalance
from .bundle import Bundle, Method
from .scheduler import Scheduler
from .topsis import highest_score
from .usage import NOTHING

How = Literal["migrate", "relocate"]

_METHODS: Mapping[str, Method] = {"bruteforce": lowest_imbalance, "topsis": highest_score}


@dataclass(frozen=True, slots=True)
class BalancerPick:
    sid: str
    source: str
    target: str
    imbalance: float  # percent, as the balancer expects it afterwards
    partners: tuple[str, ...]  # moved along, stopped ones too
    how: How
    round: int | None = None  # in a forecast, whose first round is 1

    def as_dict(self) -> dict[str, Any]:
        keys = {key: getattr(self, key) for key in ("sid", "source", "target", "imbalance", "how")}
        return {**keys, "with": list(self.partners), "round": self.round}


@dataclass(frozen=True, slots=True)
class Decision:
    reason: str | None  # why nothing moves; None when `pick` is carried out
    imbalance: float  # percent
    pick: BalancerPick | None = None


def how_moved(sid: str) -> How:
    """A VM migrates live. A container is stopped, moved and started."""
    return "relocate" if sid.startswith("ct:") else "migrate"


@dataclass
class Balancer:
    held: int = 0  # rounds in a row above the threshold

    def run(self, scheduler: Scheduler, *, busy: bool = False) -> Decision:
        """One round. `busy` says that a move is queued. The caller carries out the decision."""
        crs, before = scheduler.crs, scheduler.imbalance()
        if not crs.balancing:
            return Decision("disabled", 100 * before)
        if scheduler.mode == "basic" or (scheduler.mode == "static" and scheduler.unknown):
            return Decision("unknown", 100 * before)
        if busy or scheduler.moving:
            return Decision("busy", 100 * before)
        if before <= crs.threshold / 100:
            self.held = 0
            return Decision("below_threshold", 100 * before)
        self.held += 1
        if self.held < crs.hold_duration:
            return Decision("holding", 100 * before)
        self.held = 0
        return with_margin(propose(scheduler, crs.method), crs.margin)


def propose(scheduler: Scheduler, method: str) -> Decision:
    """The method's one pick, whatever it gains. No second choice is ever tried."""
    before = 100 * scheduler.imbalance()
    if scheduler.unknown:
        return Decision("unknown", before)
    movable = bundles(scheduler)
    if not movable:
        return Decision("no_candidate", before)
    capacity, everywhere = scheduler.usage.capacity, scheduler.usage.used(scheduler.mode)
    used = {node: everywhere[node] for node in scheduler.online}
    if not used.keys() >= {bundle[1] for bundle in movable}:
        return Decision("failed", before)
    (leader, source, cores, memory, _targets), target = _METHODS[method](movable, used, capacity)
    used[source] = max(used[source][0] - cores, 0.0), max(used[source][1] - memory, 0.0)
    used[target] = used[target][0] + cores, used[target][1] + memory
    after = imbalance([load_of(amount, capacity[node]) for node, amount in used.items()])

    services, rules = scheduler.services, scheduler.rules
    partners = sorted(sid for sid in rules.partners(leader) if sid in services)
    along = tuple(sid for sid in partners if services[sid].node != target)
    cut_off = math.trunc(after * 1e15) / 1e15
    pick = BalancerPick(leader, source, target, 100 * cut_off, along, how_moved(leader))
    blocked = any(services[sid].node == target for sid in rules.rivals(leader) if sid in services)
    return Decision("blocked" if blocked else None, before, pick)


def with_margin(proposal: Decision, margin: float) -> Decision:
    before, pick = proposal.imbalance, proposal.pick
    if pick is not None and (before - pick.imbalance) / before < margin / 100:
        return Decision("below_margin", before, pick)
    return proposal


def bundles(scheduler: Scheduler) -> list[Bundle]:
    """What the balancer may move and where to, in the order of the leaders."""
    weights, pinned = scheduler.usage.weights(scheduler.mode), scheduler.pinned
    together, apart = scheduler.rules.together, scheduler.rules.apart
    found: dict[str, Bundle] = {}
    weigh = cache(partial(_group_on, scheduler))
    for sid, service in scheduler.services.items():
        if service.state != "started" or sid in pinned:
            continue
        if sid not in together:
            leader, (cores, memory) = sid, weights.get(sid, NOTHING)
        elif group := weigh(together[sid], service.node):
            leader, (cores, memory) = group
        else:
            continue
        targets = scheduler.preferred(leader)
        if leader in apart:
            barred = scheduler.barred(leader)
            targets = tuple([node for node in targets if node not in barred])
        if targets and targets != (service.node,):
            found[leader] = leader, service.node, cores, memory, targets
    # Only groups that overlap can bring a leader out of turn.
    return sorted(found.values()) if together else list(found.values())


def _group_on(scheduler: Scheduler, group: frozenset[str], node: str) -> tuple[str, Amount] | None:
    """The leader and weight of a group's started members, unless they cannot move from there."""
    services, weights = scheduler.services, scheduler.usage.weights(scheduler.mode)
    members = sorted([one for one in group if one in services and services[one].state == "started"])
    cores = memory = 0.0
    for member in members:
        if member in scheduler.pinned or services[member].node != node:
            return None
        weight = weights.get(member, NOTHING)
        cores, memory = cores + weight[0], memory + weight[1]
    return members[0], (cores, memory)
