"""One run of the audit: read or load, judge, tune, tell, and keep the report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from textwrap import indent
from typing import Any

from .._analysis.audit.audit import Audit, audit
from .._analysis.audit.finding import SEVERITIES
from .._analysis.report.assessment import assessment
from .._analysis.report.change.guests import guest_lines, of_move
from .._analysis.report.change.kinds import of_audit
from .._analysis.tuning.tune import MOST_GUESTS_TUNED_UNASKED, Tuning, tune
from .._model.cluster import Cluster
from .._model.errors import InputError, RefusedError
from .._model.phrases import count, listing
from .._model.snapshot import dump_snapshot
from .._operations.files.output import cluster_folder, save_json
from .._operations.files.report import PAGE_FILE, save_requested_sections
from .._operations.files.snapshot import load_snapshot
from .._operations.module.session import Params, Session
from .._operations.read.cluster import read_cluster
from .._policy.document import Policy
from .._policy.options import Options
from .._policy.parse import parse_policy
from .change_report import change_section

_PUBLISHED = ("id", "severity", "message", "remedy")
MOST_FINDINGS_TOLD = 12
MOST_IN_ERROR = 3
MOST_MOVES_TOLD = 20
LONGEST_REMEDY_SHOWN = 600  # characters


@dataclass(frozen=True)
class AuditOptions:
    policy: Policy
    snapshot_file: Path | None
    save_snapshot: bool
    tune: bool | None  # None: by the cluster's size
    fail_on: str

    @classmethod
    def read(cls, params: Params) -> AuditOptions:
        given = Options(params)
        options = cls(
            parse_policy(params["policy"]),
            Path(params["snapshot_file"]) if given.has("snapshot_file") else None,
            given.flag("save_snapshot"),
            given.flag_or_auto("tune"),
            given.choice("fail_on", "never", ("never", *map(str, SEVERITIES[:-1]))),
        )
        if options.snapshot_file and options.save_snapshot:
            raise InputError(
                "snapshot_file and save_snapshot are both given, but an audit of a saved snapshot"
                " reads nothing new to save. Leave one of them out."
            )
        return options


def run_audit(session: Session, options: AuditOptions) -> dict[str, Any]:
    if options.snapshot_file:
        cluster = load_snapshot(options.snapshot_file)
        session.say(f"Auditing the snapshot {options.snapshot_file}: {_size(cluster)}.")
    else:
        cluster = _read(session, options)
    folder = cluster_folder(session.params, cluster.name)
    if options.save_snapshot:
        save_json(folder / "snapshot.json", dump_snapshot(cluster))
        session.keep(snapshot_file=str(folder / "snapshot.json"))
        session.say(f"Snapshot: {folder / 'snapshot.json'}")

    session.say("Checking it, and forecasting the loss of each node.")
    found = audit(cluster, options.policy)
    untuned = _reason_not_to_tune(cluster, options)
    tuning = None if untuned else _tune(session, found, options.policy)
    section: dict[str, Any] = assessment(cluster, options.policy, found, tuning) | {
        "untuned": untuned
    }
    change = change_section(session, of_audit(cluster, found.cluster, section))
    save_requested_sections(session, cluster, {"assessment": section, **change})
    _tell(session, section)
    moves = [of_move(cluster, move, "expected") for move in section["forecast"]["moves"]]
    for line in guest_lines(moves, MOST_MOVES_TOLD, section["forecast"]["supposed"]):
        session.say(line)
    for rule in found.confining:
        session.say(
            f"This assumes the strict rule {rule.name}, which `apply` and `rollout` add to keep"
            f" {cluster.labels(rule.resources)} on {listing(rule.nodes)}."
        )
    session.say(f"Tuning: {tuning.reason if tuning else untuned}")
    if tuning and tuning.expected:
        settings = (f"{key}: {str(value).lower()}" for key, value in tuning.recommended.items())
        session.say(f"  crs: {{{', '.join(settings)}}}")
    session.say(f"Report: {folder / PAGE_FILE}")

    result = {key: section[key] for key in ("ready", "verdict", "findings")}
    result["recommended"] = tuning and tuning.as_dict()["recommended"]
    # An AWX job keeps no report, so its artifacts hold every finding.
    rows = (finding.as_dict() for finding in found.findings)
    findings = [{key: one[key] for key in _PUBLISHED} for one in rows]
    session.publish_for_users(evenkeel_audit={**result, "findings": findings})
    _check_gravity(found, options.fail_on, result)
    return result


def _read(session: Session, options: AuditOptions) -> Cluster:
    first = read_cluster(session)
    session.say(f"Reading {first.name or 'the cluster'}: {_size(first)}.")
    history = "node_history" if _reason_not_to_tune(first, options) else "history"
    return read_cluster(session, "details", history)


def _reason_not_to_tune(cluster: Cluster, options: AuditOptions) -> str | None:
    if options.tune is False:
        return "Left out, as asked."
    if options.tune is None and _guests(cluster) > MOST_GUESTS_TUNED_UNASKED:
        return (
            f"Left out. Above {MOST_GUESTS_TUNED_UNASKED} guests, each guest's history is read and"
            " replayed only when you ask for it, with evenkeel_tune=true."
        )
    return None


def _tune(session: Session, found: Audit, policy: Policy) -> Tuning:
    if any(guest.history for guest in found.cluster.guests.values()):
        session.say("Replaying the recorded load with different settings.")
    return tune(found.cluster, most_per_hour=policy.rollout.most_per_hour)


def _tell(session: Session, section: Mapping[str, Any]) -> None:
    session.say(f"{section['verdict']['title']}: {section['verdict']['text']}")
    grave = [one for one in section["findings"] if one["severity"] != "info"]
    for one in grave[:MOST_FINDINGS_TOLD]:
        session.say(f"  {one['severity']} {one['id']}: {one['message']}")
        if one["severity"] == "blocker":
            short = len(one["policy_lines"]) <= LONGEST_REMEDY_SHOWN
            remedy = one["remedy"] if short else f"{one['advice']} (see the report)"
            session.say(indent(remedy, "    "))
    if left_out := len(grave[MOST_FINDINGS_TOLD:]):
        session.say(f"  The report has {left_out} more, and the remedies.")
    session.say(section["forecast"]["summary"])


def _check_gravity(found: Audit, fail_on: str, result: Mapping[str, Any]) -> None:
    if fail_on == "never":
        return
    failing = SEVERITIES[: [*map(str, SEVERITIES)].index(fail_on) + 1]
    causes = [one for one in found.findings if one.effective_severity in failing]
    if ids := dict.fromkeys(one.id for one in causes):
        first = (next(one for one in causes if one.id == name) for name in ids)
        lines = [
            f"The audit found {listing(ids)}, and fail_on is {fail_on}.",
            *(f"- {one.id}: {one.message} {one.remedy}" for one in islice(first, MOST_IN_ERROR)),
            "The report has every finding; to accept one, list it under `accept`.",
        ]
        raise RefusedError("\n".join(lines), **result)


def _guests(cluster: Cluster) -> int:
    return sum(not guest.template for guest in cluster.guests.values())


def _size(cluster: Cluster) -> str:
    return f"{count(len(cluster.nodes), 'node')}, {count(_guests(cluster), 'guest')}"
