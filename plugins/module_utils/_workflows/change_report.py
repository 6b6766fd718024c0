"""Puts a change at the head of the report, and saves what backs it out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .._analysis.approval.plan import hash_of
from .._analysis.report.change.back_out import NOTHING, Invocation, Undoing
from .._analysis.report.change.document import SECTION, BackOut, Change, Command
from .._analysis.report.change.guests import guest_lines
from .._model.cluster import Cluster
from .._model.errors import EvenkeelError, InputError
from .._operations.files.output import cluster_folder, save_text
from .._operations.files.report import save_sections
from .._operations.module.run_settings import fleet_host, inventories
from .._operations.module.session import Session
from .._policy.parse import draft_policy


def report_change(
    session: Session, cluster: Cluster, change: Change, **sections: Mapping[str, Any]
) -> None:
    """Together with other sections of the same moment."""
    save_sections(session, cluster, {**change_section(session, change), **sections})


def change_section(session: Session, change: Change) -> dict[str, Any]:
    change = replace(change, policy_hash=change.policy_hash or policy_hash(session))
    return {SECTION: change.as_dict()}


def tell_change(session: Session, change: Change) -> None:
    """What the lines of a plan do not say already."""
    expected = [one for one in change.guests if one.certainty == "expected"]
    if lines := [*guest_lines(expected), *change.advice_lines()]:
        session.say("\n".join(lines))


@contextmanager
def only_for_the_report(session: Session) -> Iterator[None]:
    """What goes wrong here must neither stop a run nor hide how it ended."""
    try:
        yield
    except (EvenkeelError, ModuleNotFoundError) as error:
        session.warn(f"The report is not up to date. {error}")


def policy_hash(session: Session) -> str | None:
    """Without the probes, whose addresses may hold a password."""
    policy = session.params.get("policy")
    return hash_of(asdict(replace(draft_policy(policy), probes=()))) if policy else None


def invocation(session: Session) -> Invocation:
    directory = cluster_folder(session.params, None).parent.absolute()
    return Invocation(str(directory), inventories(), fleet_host())


def save_undoing(session: Session, cluster: Cluster, undoing: Undoing) -> BackOut:
    """Named after its content, so that no later run replaces the one in a change request."""
    if not undoing.tasks:
        return BackOut(limits=undoing.limits) if undoing.limits else NOTHING
    # Here, so that a module can report that PyYAML is missing.
    from .._analysis.report.change.undo_playbook import render_undoing

    run = invocation(session)
    text = render_undoing(undoing, cluster, run)
    path: Path = cluster_folder(session.params, cluster.name) / f"back-out-{hash_of(text)[:12]}.yml"
    try:
        save_text(path, text)
    except InputError as error:
        return BackOut(limits=[f"No command backs this out: its playbook is not saved. {error}"])
    command = run.command(str(path.absolute()), **undoing.variables)
    return BackOut([Command("To back out", command)], undoing.limits)
