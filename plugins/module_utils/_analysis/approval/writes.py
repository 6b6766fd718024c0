"""Are these the writes that were approved?

Writes are compared field by field, and a rule's members one by one. A field may only move forward
through the values that the plan gives it, so a run can go on from wherever another one stopped.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from ..._model.cluster import Cluster
from ..._model.config import AUTO_REBALANCE, Crs, Resource, Rule, crs_text
from ..._model.notes import Pause, Stop
from ..._policy.comments import done_waiting, stood_up
from ..._policy.desired import in_effect
from ..._policy.parse_crs import API_KEYS
from ..._policy.plan import plan_writes
from ..._policy.writes import OptionsWrite, stored_fields
from .plan import ROLLOUT, ChangePlan, Fields, PlannedWrite

Subject = tuple[str, str]  # kind and name
CRS: Subject = ("options", "crs")
STOP: Subject = ("stop", "emergency stop")
EXISTS, MEMBER = "exists", "member "
_PIN, _STATE = "auto_rebalance", "ha_state"
_DEFAULTS: Mapping[str, object] = {
    **{key: crs_text(getattr(Crs(), name)) for name, key in API_KEYS.items()},
    **{n: in_effect(Resource(""), n) for n in (_PIN, "failback", "max_restart", "max_relocate")},
    _STATE: Resource("").requested,
    "strict": False,
}


@dataclass(frozen=True)
class FieldChange:
    subject: Subject
    field: str
    old: Any
    new: Any

    @property
    def sid(self) -> str | None:
        """The guest that it concerns."""
        if self.field.startswith(MEMBER):
            return self.field.removeprefix(MEMBER)
        return self.subject[1] if self.subject[0] == "resource" else None


def writes_between(have: Cluster, want: Cluster, step: int | None = None) -> list[PlannedWrite]:
    """Without our notes, and without the marks that stand in comments for a moment."""
    writes = [
        PlannedWrite(*subject, _stored(have, subject), _stored(want, subject), step)
        for subject in (STOP, CRS)
    ]
    for write in plan_writes(have, want):
        if not isinstance(write, OptionsWrite):
            before, after = _unmarked(write.before), _unmarked(write.after)
            writes.append(PlannedWrite(write.kind, write.name, before, after, step))
    return [write for write in writes if write.before != write.after]


def field_changes(writes: Iterable[PlannedWrite]) -> Iterator[FieldChange]:
    """From each object before its first write to that object after its last."""
    for subject, states in _histories(writes).items():
        first, last = states[0], states[-1]
        # A resource's fields go with it, and HA changes one of them whenever the guest stops.
        keys = [EXISTS] if subject[0] == "resource" and not last else {**first, **last}
        for key in keys:
            if first.get(key) != last.get(key):
                yield FieldChange(subject, key, first.get(key), last.get(key))


class ApprovedWrites:
    def __init__(self, plan: ChangePlan) -> None:
        self._plan = plan
        self._histories = _histories(plan.writes)

    def values_of(self, subject: Subject, field: str) -> list[Any]:
        """In the order in which the field takes them; none if the plan leaves the object alone."""
        states = self._histories.get(subject, ())
        return [value for value, _run in groupby(state.get(field) for state in states)]

    def protects(self, change: FieldChange) -> bool:
        """A pin, or a rollout's gate that switches the balancer off."""
        if change.subject == CRS:
            return self._plan.kind == ROLLOUT and change.field == AUTO_REBALANCE and not change.new
        return change.subject[0] == "resource" and change.field == _PIN and change.new is False

    def holds(self, change: FieldChange, have: Cluster) -> bool:
        values = self.values_of(change.subject, change.field)
        if change.old in values and change.new in values[values.index(change.old) + 1 :]:
            return True
        # A run that was cut off may have taken a rule down to make way for another.
        if change.subject[0] == "rule" and change.old is None and values[-1:] == [change.new]:
            return True
        return self._keeps_power_state(change, values, have)

    def unmade(self, end: Cluster, kinds: Collection[str] | None = None) -> Iterator[FieldChange]:
        """What the plan holds and `end` lacks. `kinds` are those that are still to be written."""
        powered = {one.sid for one in self._plan.impacts if one.action in ("start", "shutdown")}
        ends = {subject: _flat(_stored(end, subject)) for subject in self._histories}
        for change in field_changes(self._plan.writes):
            found = ends[change.subject].get(change.field)
            # Somebody else may have made the write, and left out what is Proxmox's default.
            default = _DEFAULTS.get(change.field) if ends[change.subject] else None
            found, wanted = (default if one is None else one for one in (found, change.new))
            enrolment = change.field == _STATE and change.old is None and change.sid not in powered
            if not (
                found == wanted
                or (kinds is not None and change.subject[0] not in kinds)
                or (change.field == _PIN and found is False)
                or (enrolment and {found, wanted} == {"started", "stopped"})
            ):
                yield change

    def _keeps_power_state(self, change: FieldChange, values: Sequence[Any], have: Cluster) -> bool:
        """A guest is enrolled as it is then. Whether that starts or stops it is judged apart."""
        enrolled = change.field == _STATE and change.subject[1] not in have.resources
        return enrolled and bool(values) and {values[-1], change.new} <= {"started", "stopped"}


def _stored(cluster: Cluster, subject: Subject) -> Fields | None:
    kind, name = subject
    if subject == STOP:
        stop = cluster.notes.get(Stop)
        return dict(vars(stop)) if stop else None
    if subject == CRS:
        # Off is off, whether it is stored or not; and a pause is no decision about the switch.
        on = cluster.crs.auto_rebalance or cluster.notes.get(Pause)
        others = {key: value for key, value in cluster.crs.stored.items() if key != AUTO_REBALANCE}
        return {**others, **({AUTO_REBALANCE: "1"} if on else {})}
    found = cluster.resources.get(name) if kind == "resource" else cluster.rules.get(name)
    return _unmarked(found)


def _unmarked(stored: Resource | Rule | None) -> Fields | None:
    if stored is None:
        return None
    return stored_fields(stood_up(stored) if isinstance(stored, Rule) else done_waiting(stored))


def _histories(writes: Iterable[PlannedWrite]) -> dict[Subject, list[Mapping[str, Any]]]:
    histories: dict[Subject, list[Mapping[str, Any]]] = {}
    for write in writes:
        states = histories.setdefault((write.kind, write.name), [_flat(write.before)])
        states.append(_flat(write.after))
    return histories


def _flat(fields: Fields | None) -> Mapping[str, Any]:
    if fields is None:
        return {}
    members = {f"{MEMBER}{sid}": True for sid in fields.get("resources", ())}
    return {EXISTS: True, **{k: v for k, v in fields.items() if k != "resources"}, **members}
