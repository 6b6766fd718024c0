"""Why one move was made. HA's journal proves most causes, but it never names a rule or a user."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..._model.cluster import Cluster
from ..._model.phrases import listing
from ..._model.trail import ROOT, ManagerEvent, Trail, UserTask
from ..._policy.selectors import vmid_of
from ..placement.fit import Fit
from ..placement.reason import RULES, Reason, clauses

Kind = Literal[
    "balancer", "rule", "failback", "recovery", "maintenance", "start", "run", "user", "unknown"
]
LEAVING = ("ordered", "placed", "recovered")
TAKE_UP_SECONDS = 60  # HA takes up a request in its next round
SKEW_SECONDS = 5
_SAME_ROUND_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Cause:
    kind: Kind
    text: str
    inferred: bool = False
    rules: Sequence[str] = ()
    user: str | None = None


class Causes:
    def __init__(self, cluster: Cluster, trail: Trail) -> None:
        self._cluster, self._trail, self._fit = cluster, trail, Fit(cluster)

    def of_order(self, index: int) -> Cause:
        """Of the event with that index, by which HA sent a guest to another node."""
        order = self._trail.events[index]
        if order.kind == "recovered":
            return Cause("recovery", f"HA recovered it after {order.source} failed and was fenced")
        if order.kind == "placed":
            return Cause("start", "HA chose that node when it started it (rebalance on start)")
        for at in self._leading_to(index):
            event = self._trail.events[at]
            if event.kind == "returning" and event.target == order.target:
                return Cause("maintenance", f"it went back after the maintenance of {order.target}")
            if event.kind == "start-failed":
                return Cause("start", f"it failed to start on {order.source}")
            if event.kind in ("chosen", "requested") and event.target == order.target:
                return self._of_command(at)
            if event.kind == "taken-along" and event.target == order.target:
                return self._of_leader(at)
        return self._of_maintenance(order) or self._of_rules(index)

    def of_task(self, task: UserTask, previous: int) -> Cause:
        """Of a migration for which the journal shows no order. The last one began at `previous`."""
        run = task.run
        if task.by_ha is False or task.user != ROOT:
            own = self._of_own_run(run.sid, task.target, previous, run.started)
            return own or Cause("user", f"{task.user} migrated it", user=task.user)
        if asked := self._of_asker(run.sid, task.target, previous, run.started):
            return replace(asked, text=f"{asked.text} just before", inferred=True)
        if task.by_ha:
            return Cause("unknown", "HA moved it, and the journal that says why was not found")
        return Cause("unknown", f"HA and {ROOT} leave the same task, and no journal tells which")

    def _leading_to(self, index: int) -> list[int]:
        """The events of the guest between its last move and this one, last first."""
        events, order = self._trail.events, self._trail.events[index]
        found, unasked = [], False
        for at in range(index - 1, -1, -1):
            event = events[at]
            if event.time < order.time - TAKE_UP_SECONDS:
                break
            if event.subject != order.subject:
                continue
            if event.kind in (*LEAVING, "ended", "dropped"):
                break
            unasked |= event.kind == "unasked"
            if not unasked or event.kind in ("returning", "start-failed"):
                found.append(at)
        return found

    def _of_command(self, index: int) -> Cause:
        events, command = self._trail.events, self._trail.events[index]
        # The balancer queues its move like any request, straight after its own line.
        for event in (command, events[max(index - 1, 0)]):
            same = (event.subject, event.target) == (command.subject, command.target)
            if event.kind == "chosen" and same and command.time - event.time <= _SAME_ROUND_SECONDS:
                detail = f" ({event.detail})" if event.detail else ""
                return Cause("balancer", f"the balancer chose it{detail}")
        earlier = (e for e in events[:index] if (e.kind, e.subject) == ("ordered", command.subject))
        previous = max((event.time for event in earlier), default=0)
        return self._of_asker(command.subject, command.target, previous, command.time) or Cause(
            "unknown", "somebody asked HA for it, and neither a task nor a record of ours says who"
        )

    def _of_leader(self, index: int) -> Cause:
        events, leader = self._trail.events, self._trail.events[index].leader
        text = f"it is kept together with {self._cluster.label(leader)}"
        for at in range(index - 1, -1, -1):
            if events[at].subject == leader and events[at].kind in ("chosen", "requested"):
                cause = self._of_command(at)
                return replace(cause, text=f"{text}, whose move had this cause: {cause.text}")
        return Cause("unknown", f"{text}, whose move has no known cause")

    def _of_asker(self, sid: str, target: str | None, previous: int, time: int) -> Cause | None:
        users = {
            one.user
            for one in self._trail.requests
            if one.vmid == vmid_of(sid) and _just_before(one.time, previous, time)
        }
        own = self._of_own_run(sid, target, previous, time)
        if len(users) + bool(own) > 1:
            askers = listing([*sorted(users), *(["one of our runs"] if own else [])])
            return Cause("unknown", f"{askers} each asked HA to move it")
        return next((Cause("user", f"{one} asked HA to move it", user=one) for one in users), own)

    def _of_own_run(self, sid: str, target: str | None, previous: int, time: int) -> Cause | None:
        for own in self._trail.own_moves:
            # A slow API leaves a long span in which the request may have arrived.
            timely = previous < own.before <= time + SKEW_SECONDS
            timely &= own.after > time - TAKE_UP_SECONDS
            if (own.sid, own.target) == (sid, target) and timely:
                work = f" ({own.work})" if own.work else ""
                return Cause("run", f"one of our runs{work} asked for it")
        return None

    def _of_maintenance(self, order: ManagerEvent) -> Cause | None:
        node, manager = order.source, self._cluster.manager
        changes = [e for e in self._trail.events if (e.kind, e.subject) == ("node", node)]
        before = next((e.target for e in reversed(changes) if e.time <= order.time), None)
        today = manager.node_status.get(node) if manager else None
        after = next((e.source for e in changes if e.time > order.time), today)
        if (before or after) != "maintenance":
            return None
        return Cause("maintenance", f"{node} was in maintenance", inferred=before != after)

    def _of_rules(self, index: int) -> Cause:
        """What today's rules would have had against the node that it left."""
        order = self._trail.events[index]
        reasons: Sequence[Reason] = ()
        if {order.source, order.target} <= self._cluster.nodes.keys():
            # A guest that is placed anew has to join its partners; one that moves takes them along.
            verdict = self._fit.on(self._as_at(index)).judge(
                [order.subject], order.source, "new", codes=RULES - {"not-preferred"}
            )
            reasons = verdict.reasons
        if not reasons:
            return Cause("unknown", "HA moved it unasked, and none of today's rules explains that")
        kind: Kind = "failback" if all(one.code == "failback" for one in reasons) else "rule"
        rules = sorted({one.rule for one in reasons if one.rule})
        return Cause(kind, f"{clauses(reasons)}, judging by today's rules", True, rules)

    def _as_at(self, index: int) -> Cluster:
        """With the guests where they were at that order. Only its two nodes count as online."""
        cluster, order = self._cluster, self._trail.events[index]
        guests = dict(cluster.guests)
        events, partners = self._trail.events, self._fit.rules.partners(order.subject)
        places = {e.subject: e.source for e in reversed(events[index:]) if e.kind in LEAVING}
        latest = {e.subject: e for e in events[:index] if e.kind in (*LEAVING, "ended")}
        for sid, event in latest.items():
            # Under way, a guest still bars the node that it leaves, and draws its partners along.
            if event.kind == "ordered" and sid != order.subject:
                places[sid] = event.target if sid in partners else event.source
        for sid in places.keys() & guests.keys():
            guests[sid] = replace(guests[sid], node=places[sid])
        nodes = {
            name: replace(
                node, status="online" if name in (order.source, order.target) else "offline"
            )
            for name, node in cluster.nodes.items()
        }
        return replace(cluster, guests=guests, nodes=nodes, manager=None)


def _just_before(asked: int, previous: int, time: int) -> bool:
    return max(previous, time - TAKE_UP_SECONDS) < asked <= time + SKEW_SECONDS
