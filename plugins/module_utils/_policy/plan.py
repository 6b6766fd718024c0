"""The writes that turn one state into another, and whether they may be made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from .._model.cluster import Cluster
from .._model.config import Resource
from .._model.errors import RefusedError
from .._model.id_ranges import pack_ids, unpack_ids
from .._model.notes import Notes, Pins
from .._model.phrases import count, listing
from .._model.power import why_ha_is_needed
from .._model.scheduler.move import Move
from .comments import awaiting_rule, awaits_rule, confined_guests
from .document import Policy
from .infeasible import infeasible_rules
from .rule_order import order_rule_writes
from .selectors import vmid_of
from .writes import OptionsWrite, ResourceWrite, Write

DEFAULT_MAX_MOVES = 10  # in the playbooks; the modules have no limit


def plan_writes(have: Cluster, want: Cluster) -> list[Write]:
    """Whatever holds guests still comes before the rules, and whatever frees them after."""
    resources = list(_resource_writes(have, want))
    writes: list[Write] = [
        *(write for write in resources if write.after and not frees(write.before, write.after)),
        *order_rule_writes(have, want),
        *(write for write in resources if write.after is None),
        *(write for write in resources if write.after and frees(write.before, write.after)),
    ]
    if not writes:
        return _options_write(have, want)
    ahead = want if have.crs != want.crs and not want.crs.balancing else have
    ahead = replace(ahead, notes=_with_all_pins(ahead.notes, have, want))
    return [*_options_write(have, ahead), *writes, *_options_write(ahead, want)]


def check_feasible(have: Cluster, want: Cluster) -> None:
    if problems := [*infeasible_rules(have, want), *_in_error(have, want)]:
        raise RefusedError("\n".join(problems), problems=problems)


def expected_moves(have: Cluster, want: Cluster) -> list[Move]:
    """What HA will move because of the change; not the balancer's moves, nor those already due."""
    if not want.rules or (have.rules == want.rules and have.resources == want.resources):
        return []
    # Imported here: a module compiles what it imports on every run, and most runs change nothing.
    from .._model.scheduler.forecast import forecast

    moves = forecast(want, balancer=False).moves
    due = forecast(have, balancer=False).moves if moves else ()
    anyway = {(move.sid, move.source, move.target) for move in due}
    return [move for move in moves if (move.sid, move.source, move.target) not in anyway]


def check_moves(
    have: Cluster,
    want: Cluster,
    moves: Sequence[Move],
    *,
    allow_restarts: bool,
    max_moves: int | None,
) -> None:
    def described(some: Sequence[Move]) -> str:
        return listing((f"{want.label(m.sid)} from {m.source} to {m.target}" for m in some), 50)

    problems = []
    restarts = [m for m in moves if m.how == "relocate" and _may_run(have, m.sid)]
    if restarts and not allow_restarts:
        problems.append(
            f"HA would restart running guests to move them: {described(restarts)}. Change the"
            " rules, or set `allow_restarts: true` (in the playbooks, evenkeel_allow_restarts)."
        )
    moved = len({move.sid for move in moves})
    if max_moves is not None and moved > max_moves:
        problems.append(
            f"HA would move {count(moved, 'guest')} at once, and the limit is {max_moves}:"
            f" {described(moves)}. Change less at a time, or set evenkeel_max_moves={moved}."
        )
    if problems:
        listed = [asdict(move) for move in moves]
        raise RefusedError("\n".join(problems), problems=problems, expected_moves=listed)


def _may_run(cluster: Cluster, sid: str) -> bool:
    """HA knows of a start before the guest list does."""
    service = cluster.services.get(sid)
    return cluster.guests[sid].running or (service is not None and service.running)


def side_effects(have: Cluster, want: Cluster, policy: Policy) -> list[str]:
    """Warnings about the guests that leave HA, and the rules that go for want of members."""
    removed = have.resources.keys() - want.resources.keys()
    emptied = [
        f"Rule {entry.name} is removed: too few members would remain for it to be valid."
        for entry in policy.rules
        if entry.members == "remove"
        and not entry.absent
        and entry.name in have.rules
        and entry.name not in want.rules
    ]
    abandoned = [
        f"{have.label(sid)} is taken out of HA as asked, and may stay down: {why}."
        for sid in sorted(removed)
        if (why := why_ha_is_needed(have, sid))
    ]
    return (
        abandoned
        + emptied
        + [
            f"Rule {name} is removed too: without {have.labels(lost)}"
            " it would have too few members to be valid."
            for name, rule in have.rules.items()
            if name not in want.rules
            and (lost := rule.resources & removed)
            and len(rule.resources - lost) < (1 if rule.is_node_rule else 2)
        ]
    )


def _resource_writes(have: Cluster, want: Cluster) -> Iterator[ResourceWrite]:
    old, new = have.resources, want.resources
    to_confine = confined_guests(want.rules.values()) - confined_guests(have.rules.values())
    for sid in sorted((s for s in {**old, **new} if old.get(s) != new.get(s)), key=vmid_of):
        before, after = old.get(sid), new.get(sid)
        guest = have.guests.get(sid) if _power_asked(before) != _power_asked(after) else None
        if after and sid in to_confine and not (before and before.managed):
            yield ResourceWrite(sid, before, marked := awaiting_rule(after), guest)
            before, guest = marked, None
        yield ResourceWrite(sid, before, after, guest)


def _power_asked(resource: Resource | None) -> str | None:
    return resource.requested if resource and resource.managed else None


def frees(before: Resource | None, after: Resource) -> bool:
    """Whether HA may then start or move a guest that it left alone before."""
    if before and awaits_rule(before) and not awaits_rule(after):
        return True
    if before is None or before.pinned != after.pinned:
        return before is not None and before.pinned
    starts = after.requested == "started" and before.requested != "started"
    return starts or (after.fails_back and not before.fails_back)


def _options_write(have: Cluster, want: Cluster) -> list[Write]:
    if (have.crs, have.notes) == (want.crs, want.notes):
        return []
    return [OptionsWrite(have.crs, want.crs, have.notes, want.notes)]


def _with_all_pins(notes: Notes, have: Cluster, want: Cluster) -> Notes:
    """A pin is noted before it is set and until it is lifted, so none of ours is ever orphaned."""
    old, new = (cluster.notes.get(Pins) or Pins() for cluster in (have, want))
    if old == new:
        return notes
    return notes.put(
        Pins(
            rollout=pack_ids(unpack_ids(old.rollout) | unpack_ids(new.rollout)),
            lasting=pack_ids(unpack_ids(old.lasting) | unpack_ids(new.lasting)),
        )
    )


def _in_error(have: Cluster, want: Cluster) -> Iterator[str]:
    services = have.services
    stuck = [
        have.label(sid)
        for sid, service in sorted(services.items())
        if service.state == "error"
        and sid in have.resources
        and want.resources.get(sid) not in (None, have.resources[sid])
        and want.resources[sid].state != "disabled"
    ]
    if stuck:
        yield (
            f"Proxmox takes no change to {listing(stuck)} in HA state error. Set"
            " `ha_state: disabled`, repair the guest, then apply this again."
        )
