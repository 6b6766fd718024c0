"""What the policy makes of new guests: their resources, their rules and their spreads."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ..._model.cluster import Cluster
from ..._model.config import Resource
from ..._model.drained import with_shutdowns_kept
from ..._model.errors import EvenkeelError, RefusedError
from ..._policy.desired import desired_state
from ..._policy.document import Policy, Selection
from ..._policy.spread import SpreadState, spread_states, with_homes
from ..placement.confinement import confinements, with_confining_rules
from .edits import without_guests
from .new_guest import NewGuest

_MOST_TRIES = 40


@dataclass(frozen=True)
class Enrolment:
    cluster: Cluster  # with the policy applied, and the new guests in its resources and rules only
    spreads: Sequence[SpreadState]  # without the new guests
    spread_of: Mapping[str, SpreadState]  # by new guest
    refused: Mapping[str, str]  # by new guest: why the policy could not be applied with it
    pending: bool  # even without the new guests, `apply` would change how HA recovers


def enrol(cluster: Cluster, policy: Policy, guests: Sequence[NewGuest]) -> Enrolment:
    refused: dict[str, str] = {}
    try:
        wanted = _wanted(cluster, policy, guests)
    except RefusedError:
        policy = lenient(policy)  # it may name new guests that are left out now
        wanted, refused = _as_many_as_possible(cluster, policy, guests)
    new = {one.sid for one in guests}
    states = spread_states(wanted, policy)
    spreads = [_without(state, new) for state in states]
    spread_of = {
        sid: without
        for state, without in zip(states, spreads, strict=True)
        for sid in new.intersection(state.members)
    }
    wanted = replace(with_homes(wanted, spreads), guests=cluster.guests)
    rest = without_guests(wanted, new)
    if policy.sections:
        with suppress(RefusedError):  # as in the audit, which says what is in their way
            wanted, _rules = with_confining_rules(cluster, wanted, confinements(cluster, rest))
    return Enrolment(wanted, spreads, spread_of, refused, _recovery(rest) != _recovery(cluster))


def _without(state: SpreadState, sids: Collection[str]) -> SpreadState:
    left_out = {sid: why for sid, why in state.left_out.items() if sid not in sids}
    return replace(state.released(sids), left_out=left_out)


def _recovery(cluster: Cluster) -> object:
    """What it depends on. The balancer's switch and pins may differ from a policy for months."""
    resources = {sid: (one.requested, one.fails_back) for sid, one in cluster.resources.items()}
    return cluster.crs.mode, resources, cluster.rules


def lenient(policy: Policy) -> Policy:
    """Its selectors may match nothing."""

    def optional(selection: Selection) -> Selection:
        return replace(selection, optional=True)

    return replace(
        policy,
        resources=tuple(replace(e, selection=optional(e.selection)) for e in policy.resources),
        rules=tuple(
            replace(e, selection=e.selection and optional(e.selection)) for e in policy.rules
        ),
        spread=tuple(replace(e, selection=optional(e.selection)) for e in policy.spread),
        probes=(),
        rollout=replace(policy.rollout, pilot=None),
    )


def _wanted(cluster: Cluster, policy: Policy, guests: Sequence[NewGuest]) -> Cluster:
    """Spreads are left out: their rules depend on where the guests go."""
    resources = {one.sid: Resource(one.sid, "started") for one in guests if one.ha}
    grown = replace(
        cluster,
        guests={**cluster.guests, **{one.sid: one.guest for one in guests}},
        resources={**cluster.resources, **resources},
    )
    return with_shutdowns_kept(cluster, desired_state(grown, replace(policy, spread=())))


def _as_many_as_possible(
    cluster: Cluster, policy: Policy, guests: Sequence[NewGuest]
) -> tuple[Cluster, dict[str, str]]:
    """Halve the batch until those are found that, say, overfill a keep-apart rule."""
    taken: list[NewGuest] = []
    refused: dict[str, str] = {}
    wanted, parts, tries = _wanted(cluster, policy, ()), [guests], 0
    while parts:
        part, tries = parts.pop(), tries + 1
        try:
            wanted = _wanted(cluster, policy, [*taken, *part])
        except EvenkeelError as error:
            if len(part) > 1 and tries < _MOST_TRIES:
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]
            else:
                why = f"the policy cannot be applied with it: {' '.join(str(error).split())}"
                refused |= dict.fromkeys((one.sid for one in part), why.removesuffix("."))
        else:
            taken += part
    return wanted, refused
