"""Apply a policy exactly as it is told. The small modules are this, on a policy of one entry."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from .._operations.module.session import Session
from .._operations.write.converge import WriteResult, converge
from .._policy.desired import desired_state, guests_in_doubt, not_pruned
from .._policy.document import Policy
from .._policy.options import Options
from .._policy.parse import draft_policy
from .._policy.plan import side_effects
from .._policy.unmet import left_to_a_person
from .._policy.values import is_blank

CHANGE_SPEC: dict[str, dict[str, Any]] = {
    "allow_restarts": {"type": "bool", "default": False},
    "max_moves": {"type": "int"},
}


def entry_spec(*names: str) -> dict[str, dict[str, Any]]:
    """Raw options, since the policy's readers know every spelling of their values."""
    hyphenated = {name: {"aliases": [name.replace("_", "-")]} for name in names if "_" in name}
    return {name: {"type": "raw", **hyphenated.get(name, {})} for name in names}


def declare_entry(session: Session, section: str, spec: Mapping[str, object]) -> WriteResult:
    given = {name: session.params[name] for name in spec if session.params[name] is not None}
    # A blank comment clears the comment. Any other blank is an option that was left out.
    entry = {name: one for name, one in given.items() if name == "comment" or not is_blank(one)}
    return declare(session, draft_policy({section: entry}, bare=True))


def declare(session: Session, policy: Policy, prune: bool = False) -> WriteResult:
    options = Options(session.params)
    outcome = converge(
        session,
        lambda cluster: desired_state(cluster, policy, prune=prune),
        allow_restarts=options.flag("allow_restarts"),
        max_moves=options.count("max_moves", None),
        in_part=True,
        in_doubt=partial(guests_in_doubt, policy, prune),
        removes_as_told=not prune,
    )
    for warning in side_effects(outcome.before, outcome.after, policy):
        session.warn(warning)
    for warning in not_pruned(outcome.after, policy) if prune else ():
        session.warn(warning)
    for warning in left_to_a_person(outcome.after, policy):
        session.warn(warning)
    outcome.require_whole(session.check_mode)
    return outcome
