"""May this new guest go to that node, after those that were placed before it?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..._model.cluster import Cluster
from ..._model.errors import RefusedError
from ..._model.phrases import gibibytes, listing
from ..._policy.document import Policy
from ..._policy.spread import with_homes
from ..placement.fit import Fit
from ..placement.mobility import mobility_of
from ..placement.needs import device_needs
from ..placement.reason import NEEDS, NODE, ON_REQUEST, RULES, Reason, clauses
from .accepted_loss import accepted_down, lacks_accepted_quorum
from .edits import with_guests, without_guests
from .enrolment import enrol
from .failover import Loss, failover, unmeasured_nodes, with_ha_settled
from .new_guest import NewGuest
from .sketch import Outcome, Piece, Sketch, piece_of

# What can run out. A node is refused for the first, so the last is nearest to a yes.
LIMITS = ("node", "threads", "hardware", "rule", "storage", "memory")
_LIMIT_OF = {
    **dict.fromkeys(NODE, "node"),
    **dict.fromkeys(RULES, "rule"),
    **dict.fromkeys(("storage", "storage-inactive", "local-disk", "replica"), "storage"),
    "threads": "threads",
}
# The losses that new guests must not make worse, each with the guests that it leaves down already.
Guard = Mapping[str, frozenset[str]]


@dataclass(frozen=True, slots=True)
class Refusal:
    limit: str  # one of LIMITS
    text: str


@dataclass(frozen=True, slots=True)
class Draft:
    """Some of the new guests, placed."""

    sketch: Sketch
    nodes: Mapping[str, str] = field(default_factory=dict)  # by sid, in the order of placing
    disks: Counter[tuple[str, str]] = field(default_factory=Counter)  # bytes by storage and node
    members: Counter[tuple[str, str | None]] = field(default_factory=Counter)  # by spread and zone


class Admission:
    def __init__(self, cluster: Cluster, policy: Policy, guests: Sequence[NewGuest]) -> None:
        if unknown := unmeasured_nodes(cluster):
            raise RefusedError(
                f"The load of {listing(unknown)} is unknown, so no placement can be judged. A node"
                " reports it shortly after it starts; a snapshot needs cpu, mem, maxcpu and maxmem."
            )
        self.guests = {one.sid: one for one in guests}
        self.enrolment = enrol(cluster, policy, guests)
        self.cluster = with_ha_settled(self.enrolment.cluster)
        self._settings = policy.failover
        self.fit = Fit(self.cluster, policy.failover)
        self.losses = failover(self.cluster, policy.failover, self.fit.mobilities)
        members = {
            (state.spread.name, zone): number
            for state in self.enrolment.spreads
            for zone, number in state.settled(self.cluster).items()
        }
        self.start = Draft(Sketch(self.fit), members=Counter(members))
        self.effort = self.start.sketch.effort
        self._kinds: dict[str, int] = {}
        self._kind_numbers: dict[Hashable, int] = {}
        self._pieces: dict[tuple[int, str], Piece] = {}
        self._verdicts: dict[Hashable, Mapping[str, Refusal]] = {}
        # By lost node: why it is not survived even now, unless the policy accepts that.
        self.faults = {
            n: why for n, one in self.losses.items() if (why := self._fault(one, policy))
        }

    def guard(self, *, faulty: bool = False) -> Guard:
        """With `faulty`, also the losses that leave a guest down or end quorum, but have room."""
        online = set(self.start.sketch.online)
        return {
            node: frozenset((*loss.stranded, *loss.refused))
            for node, loss in self.losses.items()
            if not loss.overfull and (faulty or node not in self.faults)
            if loss.survived is not False or online - {node}
        }

    def kind(self, one: NewGuest) -> int:
        """The same for guests that differ only in their id and name."""
        if one.sid not in self._kinds:
            guest, rules, spread = one.guest, self.fit.rules, self.enrolment.spread_of.get(one.sid)
            resource = self.cluster.resources.get(one.sid)
            key = (
                (guest.type, guest.maxcpu, guest.maxmem, guest.cpu, repr(guest.config)),
                (one.storage, one.disk, resource and (resource.state, resource.failback)),
                (id(rules.tables.get(one.sid)), rules.rivals(one.sid), rules.together.get(one.sid)),
                (spread and spread.spread.name, self.enrolment.refused.get(one.sid)),
            )
            self._kinds[one.sid] = self._kind_numbers.setdefault(key, len(self._kind_numbers))
        return self._kinds[one.sid]

    def refusals(self, draft: Draft, one: NewGuest) -> dict[str, Refusal]:
        """By node, failover aside."""
        refusals = dict(self._judged(draft, one))
        for node in draft.sketch.room.keys() - refusals.keys():
            free = self.free_space(draft, one, node)
            lacking = (one.guest.maxmem or 0) - draft.sketch.room[node]
            if free is not None and free < one.disk:
                text = f"the storage {one.storage} has only {gibibytes(max(0, free))} free"
                refusals[node] = Refusal("storage", text)
            elif lacking > 0:
                text = f"{node} would be {gibibytes(lacking)} short of memory"
                refusals[node] = Refusal("memory", text)
        self.effort.spent += 3 * len(self.cluster.nodes)
        return refusals

    def doubts(self, placed: Mapping[str, str]) -> list[str]:
        """What these guests need, and the judge of fit could not check on their nodes."""
        samples = {
            (self.kind(self.guests[sid]), to): self.guests[sid] for sid, to in placed.items()
        }
        verdicts = (
            self.fit.judge([one.on(node)], node, "new", codes=NEEDS)
            for (_kind, node), one in samples.items()
        )
        return list(dict.fromkeys(reason.text for each in verdicts for reason in each.unknown))

    def free_space(self, draft: Draft, one: NewGuest, node: str) -> int | None:
        """On its storage. None without a disk, or where the snapshot does not say."""
        free = (self.cluster.nodes[node].storage_free or {}).get(one.storage or "")
        return None if free is None or not one.disk else free - draft.disks[self._pool(one, node)]

    def piece(self, one: NewGuest, node: str) -> Piece:
        """It stands for every guest of its kind, and has the sid of one of them."""
        key = self.kind(one), node
        if key not in self._pieces:
            guest = one.on(node)
            limits = mobility_of(guest, self.fit.mobilities.offers).limits
            piece = piece_of(self.fit, guest, limits)
            spread = self.enrolment.spread_of.get(one.sid)
            if spread and (zone := spread.zone_of(node)):
                elsewhere = {} if spread.spread.strict else dict.fromkeys(self.cluster.nodes, -1)
                piece = replace(piece, table=elsewhere | dict.fromkeys(spread.zones[zone], 0))
            self._pieces[key] = piece
        return self._pieces[key]

    def put(self, draft: Draft, one: NewGuest, node: str) -> Draft:
        disks, members = draft.disks, draft.members
        if one.disk:
            disks = disks + Counter({self._pool(one, node): one.disk})
        if spread := self.enrolment.spread_of.get(one.sid):
            members = members + Counter([(spread.spread.name, spread.zone_of(node))])
        sketch = draft.sketch.after([replace(self.piece(one, node), sid=one.sid)], None, node)
        self.effort.spent += 20 + len(draft.nodes) / 50
        return Draft(sketch, {**draft.nodes, one.sid: node}, disks, members)

    def cluster_of(self, draft: Draft) -> Cluster:
        """With the guests created and started, and the policy applied to them."""
        cluster = without_guests(self.cluster, self.guests.keys() - draft.nodes.keys())
        cluster = with_guests(cluster, (self.guests[sid].on(to) for sid, to in draft.nodes.items()))
        spreads = []
        for state in self.enrolment.spreads:
            homes = {
                sid: zone
                for sid, node in draft.nodes.items()
                if self.enrolment.spread_of.get(sid) is state and sid in cluster.resources
                if (zone := state.zone_of(node))
            }
            spreads.append(replace(state, homes={**state.homes, **homes}))
        return with_homes(cluster, spreads)

    def replay(self, draft: Draft) -> Mapping[str, Loss]:
        return failover(self.cluster_of(draft), self._settings)

    def refusal_for(self, draft: Draft, lost: str, outcome: Outcome) -> Refusal:
        """Why that loss is not survived."""
        for sid, target in outcome.stuck.items():
            label = self.guests[sid].guest.name if sid in self.guests else self.cluster.label(sid)
            if target is None:
                return Refusal("rule", f"if {lost} is lost, the rules leave {label} no node")
            pieces = [one for one in draft.sketch.residents[lost] if one.sid == sid]
            limit = next((one.barred.get(target) for one in pieces), None)
            text = f"if {lost} is lost, HA sends {label} to {target}, where it cannot start"
            if limit is None:
                devices = " or ".join(sorted({need.mapping for p in pieces for need in p.devices}))
                return Refusal("hardware", f"{text}: no {devices} is free" if devices else text)
            return Refusal(_LIMIT_OF.get(limit.code, "hardware"), f"{text}: {limit.text}")
        node = min(outcome.spare, key=outcome.spare.__getitem__)
        short = gibibytes(-outcome.spare[node])
        return Refusal("memory", f"if {lost} is lost, {node} is {short} short of memory")

    def _fault(self, loss: Loss, policy: Policy) -> str | None:
        """A lack of memory is never accepted here: it is what new guests would take."""
        if loss.quorum is False and not lacks_accepted_quorum(loss, self.cluster, policy):
            return f"if {loss.node} is lost, the others have no quorum"
        outcome = Outcome.of(loss).excusing(accepted_down(loss, self.cluster, policy))
        return None if outcome.survived else self.refusal_for(self.start, loss.node, outcome).text

    def _judged(self, draft: Draft, one: NewGuest) -> Mapping[str, Refusal]:
        """By the judge of fit, which is shown those new guests that can stand in its way."""
        rules, placed = self.fit.rules, draft.nodes
        related = sorted(sid for sid in rules.rivals(one.sid) if sid in placed)
        if group := rules.together.get(one.sid):
            related += next(([sid] for sid in placed if sid in group), [])
        if any(device_needs(one.guest)):
            related += [sid for sid in placed if any(device_needs(self.guests[sid].guest))]
        key = self.kind(one), *((self.kind(self.guests[sid]), placed[sid]) for sid in related)
        if key not in self._verdicts:
            others = (self.guests[sid].on(placed[sid]) for sid in related)
            fit = self.fit.on(with_guests(self.cluster, others)) if related else self.fit
            verdicts = {node: self._verdict(fit, one, node) for node in self.cluster.nodes}
            self._verdicts[key] = {node: why for node, why in verdicts.items() if why}
            self.effort.spent += 60 * len(verdicts)
        return self._verdicts[key]

    def _verdict(self, fit: Fit, one: NewGuest, node: str) -> Refusal | None:
        if why := self.enrolment.refused.get(one.sid):
            return Refusal("rule", why)
        spread = self.enrolment.spread_of.get(one.sid)
        if spread and not spread.zone_of(node):
            return Refusal("rule", f"it is in spread {spread.spread.name}, and {node} in no zone")
        reasons = fit.judge([one.on(node)], node, "new", codes=ON_REQUEST - {"memory"}).reasons
        return Refusal(_first_limit(reasons), clauses(reasons)) if reasons else None

    def _pool(self, one: NewGuest, node: str) -> tuple[str, str]:
        storage = self.fit.mobilities.offers.facilities.storage.get(one.storage or "")
        return one.storage or "", node if storage and not storage.shared else ""


def _first_limit(reasons: Sequence[Reason]) -> str:
    return min((_LIMIT_OF.get(one.code, "hardware") for one in reasons), key=LIMITS.index)
