"""One request that changes the cluster. `before` and `after` are stored forms."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Generic, Literal, TypeVar

from .._model.claims import Claims
from .._model.cluster import Guest
from .._model.config import Crs, Resource, Rule
from .._model.notes import Notes
from .._model.phrases import listing
from .comments import disabled_for_now

Action = Literal["create", "update", "delete"]
StoredT = TypeVar("StoredT", Resource, Rule)


def stored_fields(stored: Resource | Rule | None) -> dict[str, Any]:
    """What is stored, in the policy's spelling."""
    if stored is None:
        return {}
    found = {one.name: getattr(stored, one.name) for one in fields(stored)[1:]}
    if isinstance(stored, Rule):
        found["resources"] = sorted(stored.resources)
        found["nodes"] = dict(sorted(stored.nodes.items())) or None
    else:
        found = {"ha_state": found.pop("state"), **found}
    return {key: value for key, value in found.items() if value is not None}


def _spelled(value: object) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{node}:{rank}" if rank else node for node, rank in value.items())
    if isinstance(value, list):
        return listing(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    parts = []
    for key in {**before, **after}:
        old, new = before.get(key, "unset"), after.get(key, "unset")
        if isinstance(old, list) and isinstance(new, list):
            moved = (("gains", set(new) - set(old)), ("loses", set(old) - set(new)))
            parts += [f"{verb} {listing(sorted(sids))}" for verb, sids in moved if sids]
        elif old != new:
            was = f"{_spelled(old)} -> " if key in before else ""
            parts.append(f"{key} {was}{_spelled(new)}")
    return "; ".join(parts)


@dataclass(frozen=True)
class OptionsWrite:
    """`crs` and our notes, which always travel in one request."""

    kind: ClassVar[str] = "options"
    name: ClassVar[str] = "crs"
    action: ClassVar[Action] = "update"
    crs_before: Crs
    crs: Crs
    notes_before: Notes
    notes: Notes

    @property
    def is_only_a_claim(self) -> bool:
        return (self.crs, self.notes.drop(Claims)) == (
            self.crs_before,
            self.notes_before.drop(Claims),
        )

    def __str__(self) -> str:
        changes = _changes(self.crs_before.stored, self.crs.stored)
        return f"update crs: {changes}" if changes else "update our notes on the cluster"

    def as_dict(self) -> dict[str, Any]:
        return _summary(self, dict(self.crs_before.stored), dict(self.crs.stored))


@dataclass(frozen=True)
class _ObjectWrite(Generic[StoredT]):
    kind: ClassVar[str]
    name: str  # a sid, or a rule's name
    before: StoredT | None
    after: StoredT | None

    @property
    def action(self) -> Action:
        return "create" if self.before is None else "delete" if self.after is None else "update"

    def __str__(self) -> str:
        after = stored_fields(self.after)
        changes = _changes(stored_fields(self.before), after) if self.after else ""
        return f"{self.action} {self.kind} {self.name}{': ' if changes else ''}{changes}"

    def as_dict(self) -> dict[str, Any]:
        return _summary(self, stored_fields(self.before), stored_fields(self.after))


def _summary(
    write: OptionsWrite | _ObjectWrite[Any], before: object, after: object
) -> dict[str, Any]:
    named = {"kind": write.kind, "action": write.action, "name": write.name}
    return {**named, "before": before, "after": after, "summary": str(write)}


@dataclass(frozen=True)
class ResourceWrite(_ObjectWrite[Resource]):
    """A deletion also takes the resource out of any rule that still holds it."""

    kind: ClassVar[str] = "resource"
    # The guest as the plan saw it, if the write is only right for a guest in that state.
    assumes: Guest | None = field(default=None, compare=False)


@dataclass(frozen=True)
class RuleWrite(_ObjectWrite[Rule]):
    kind: ClassVar[str] = "rule"
    makes_way: bool = False  # takes the rule down, wholly or in part, for a later write
    exchange: int | None = None  # shared by the writes that stand or fall together
    was_ignored: bool = False  # `before` was invalid among the other rules of that moment
    needs_manager: bool = False  # Proxmox refuses it until the HA manager has run a round


Write = OptionsWrite | ResourceWrite | RuleWrite


def put_back(done: Sequence[Write], failed: Write) -> list[RuleWrite]:
    """The writes that restore what was taken down to make way for `failed`.

    They retrace the unfinished exchange backwards, through states that Proxmox has accepted.
    """
    if not isinstance(failed, RuleWrite) or failed.exchange is None:
        return []
    writes: list[RuleWrite] = []
    waiting: dict[str, RuleWrite] = {}
    for write in reversed(done):
        if not isinstance(write, RuleWrite) or write.exchange != failed.exchange:
            continue
        present = waiting.pop(write.name).before if write.name in waiting else write.after
        earlier = write.before
        if earlier and write.was_ignored:
            # Proxmox keeps an invalid rule but refuses to be sent one, so it is enabled last.
            earlier = disabled_for_now(earlier)
            waiting[write.name] = RuleWrite(write.name, earlier, write.before)
        writes.append(RuleWrite(write.name, present, earlier))
    return [*writes, *waiting.values()]


def subject_of(write: Write) -> str:
    return "crs" if write.kind == "options" else f"{write.kind} {write.name}"


def diff_of(writes: Iterable[Write]) -> dict[str, Any]:
    """Each object as it was before the first write to it, and after the last."""
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    for write in writes:
        key, fields = subject_of(write), write.as_dict()
        before.setdefault(key, fields["before"])
        after[key] = fields["after"]
    differing = [key for key in before if before[key] != after[key]]
    return {
        "before": {key: before[key] for key in differing if before[key]},
        "after": {key: after[key] for key in differing if after[key]},
    }
