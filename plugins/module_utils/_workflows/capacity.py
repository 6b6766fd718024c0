"""One run of the capacity playbook: the room now, and after a change."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from .._analysis.capacity.enrolment import lenient
from .._analysis.capacity.headroom import headroom
from .._analysis.capacity.new_guest import NewGuest, read_sample_guest
from .._analysis.capacity.node_changes import with_absent
from .._analysis.capacity.what_if import CHANGES, Changes, what_if
from .._analysis.report.capacity import capacity_section, described
from .._model.cluster import Cluster
from .._operations.files.output import cluster_folder
from .._operations.files.report import PAGE_FILE, save_requested_sections
from .._operations.module.session import Params, Session
from .._operations.read.cluster import read_cluster, read_for_new_guests
from .._policy.limits import check_size
from .._policy.parse import parse_policy
from .._policy.section import Keys, Mistakes, Section

_PUBLISHED = ("count", "limit", "lower_bound", "at_once", "summary")


def run_capacity(session: Session, params: Params) -> dict[str, Any]:
    policy = parse_policy(params["policy"])
    # Mistakes are told before every guest's configuration is read.
    _request(params, read_cluster(session))
    cluster = read_cluster(session, "details")
    sample, changes = _request(params, cluster)
    new = [one.on(one.guest.node) for one in (sample, *changes.add_guests)]
    cluster = read_for_new_guests(session, cluster, new)

    coming = (node for node, _like in changes.add_nodes)
    now, after = headroom(with_absent(cluster, coming), policy, sample), None
    session.say(f"Now: {now.summary}")
    if changes != Changes():
        later = what_if(cluster, policy, changes)
        after = headroom(later, lenient(policy), sample)
        session.say(f"With {described(changes)}: {after.summary}")
    save_requested_sections(session, cluster, {"capacity": capacity_section(now, after, changes)})
    session.say(f"Report: {cluster_folder(params, cluster.name) / PAGE_FILE}")

    result = {"now": now.as_dict(), "after": after.as_dict() if after else None}
    for warning in now.as_dict()["warnings"]:
        session.warn(warning)
    told = {side: {key: one[key] for key in _PUBLISHED} for side, one in result.items() if one}
    session.publish(evenkeel_capacity=told)
    return result


def _request(params: Params, cluster: Cluster) -> tuple[NewGuest, Changes]:
    mistakes = Mistakes()
    asked = Section(_structured(params["what_if"]), "what_if", Keys(" ".join(CHANGES)), mistakes)
    mistakes.raise_any()
    sample = read_sample_guest(_structured(params["guest"]), "guest", cluster)
    return sample, Changes.read(asked.values, cluster, "what_if.")


def _structured(value: object) -> object:
    """A survey or a command line gives a mapping as text."""
    import yaml  # here, so that a module can report that it is missing

    if isinstance(value, str):
        with suppress(yaml.YAMLError, ValueError, RecursionError):
            value = yaml.safe_load(value)
        check_size(value)
    return value
