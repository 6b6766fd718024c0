"""What will the balancer do? Whom it can reach, whom it cannot, and when it should not."""

from __future__ import annotations

from collections.abc import Iterator

from ...._model.cluster import Row
from ...._model.config import is_true
from ...._model.phrases import count, listing
from ...._model.snapshot import split_list
from ...._policy.quiet_hours import covers
from ...placement.mobility import restarted_by_balancer
from ..context import AuditContext
from ..finding import Finding, pin_patch, unknown
from .backup_schedule import Schedule, parse_schedule

ASSUMED_BACKUP_MINUTES = 120


def reach_findings(context: AuditContext) -> Iterator[Finding]:
    for check in (_restarts, _pinned_by_group, _pinned_by_rule, _backups):
        yield from check(context)


def _restarts(context: AuditContext) -> Iterator[Finding]:
    cluster = context.cluster
    sids = sorted(restarted_by_balancer(cluster) & context.balanced)
    if not sids:
        return
    containers = [sid for sid in sids if cluster.guests[sid].is_container]
    vms = [sid for sid in sids if not cluster.guests[sid].is_container]
    on = cluster.crs.balancing
    yield Finding(
        "balancer-restarts-guest",
        "warning" if on else "info",
        tuple(sids),
        f"{'The balancer' if on else 'Once it is on, the balancer'} may stop and restart"
        f" {count(len(sids), 'guest')} at any time. That is how it moves a container:"
        f" {cluster.labels(containers)}."
        + (f" VMs kept together with one move the same way: {cluster.labels(vms)}." if vms else ""),
        "Pin the containers, which pins their groups too:",
        {"containers": len(containers), "vms": len(vms)},
        pin_patch(containers or sids),
    )


def _pinned_by_group(context: AuditContext) -> Iterator[Finding]:
    cluster = context.cluster
    held = {
        sid: holders
        for sid in sorted(context.started.intersection(context.rules.together))
        if not cluster.resources[sid].pinned and (holders := context.pinned_by(sid))
    }
    if held:
        holders = sorted({sid for sids in held.values() for sid in sids})
        yield Finding(
            "pinned-by-group",
            "info",
            (*held, *holders),
            f"The balancer will not move {cluster.labels(held)}: one pinned member pins a"
            f" whole keep-together group, and here that is {cluster.labels(holders)}.",
            "If they should move, lift that pin or take the pinned guest out of the group.",
            {"pinned_by": held},
            about=tuple(held),
        )


def _pinned_by_rule(context: AuditContext) -> Iterator[Finding]:
    sids = sorted(
        sid
        for sid in context.started.intersection(context.rules.tables)
        if len(context.preferred(sid)) == 1 and not context.cluster.resources[sid].pinned
    )
    if sids:
        rules = [
            name for name in context.rules_of(sids) if context.cluster.rules[name].is_node_rule
        ]
        yield Finding(
            "pinned-by-rule",
            "info",
            (*sids, *rules),
            f"The balancer will not move {len(sids)} of {count(len(context.started), 'HA guest')}:"
            f" {context.cluster.labels(sids)}. It uses only the nodes of the highest"
            f" priority, and there is just one in {listing(rules)}, strict or not.",
            "If they should move, give several nodes the highest priority.",
            {"guests": len(sids), "started": len(context.started)},
            about=tuple(sids),
        )


def _backups(context: AuditContext) -> Iterator[Finding]:
    if not context.cluster.crs.balancing or not context.balanced:
        return
    if context.cluster.backup_jobs is None:
        yield unknown("balancer-during-backup", "The backup jobs were not read.")
        return
    exposed: dict[str, Schedule] = {}
    for job in context.cluster.backup_jobs:
        if not is_true(job.get("enabled", 1)) or not _saves_balanced_guest(context, job):
            continue
        name = str(job.get("id"))
        text = str(
            job.get("schedule") or f"{job.get('dow', '')} {job.get('starttime', '')}"
        ).strip()
        schedule = parse_schedule(text)
        if schedule is None:
            message = f"Cannot tell when the backup job {name} runs from its schedule {text!r}."
            remedy = "Check by hand that `quiet_hours` covers it, and accept this finding."
            yield Finding("balancer-during-backup", "unknown", (name,), message, remedy)
        elif not all(covers(context.policy.quiet_hours, *start) for start in schedule.starts()):
            exposed[name] = schedule
    if exposed:
        periods = (p for one in exposed.values() for p in one.periods(ASSUMED_BACKUP_MINUTES))
        yield Finding(
            "balancer-during-backup",
            "warning",
            tuple(exposed),
            f"Outside `quiet_hours`, the balancer runs during {count(len(exposed), 'backup job')}:"
            f" {listing(f'{name} ({one.text})' for name, one in exposed.items())}. It mistakes a"
            " backup's load for imbalance, and keeps trying to move a guest that is locked.",
            "Schedule `ansible-playbook evenkeel.pve.guard`, which pauses it in `quiet_hours`, and"
            " add these; they allow each job two hours:",
            {"schedules": {name: one.text for name, one in exposed.items()}},
            {"quiet_hours": list(dict.fromkeys(periods))},
        )


def _saves_balanced_guest(context: AuditContext, job: Row) -> bool:
    guests = (context.cluster.guests[sid] for sid in context.balanced)
    if job.get("vmid"):
        listed = set(split_list(job["vmid"]))
        return any(str(guest.vmid) in listed for guest in guests)
    if job.get("pool"):
        return any(guest.pool == job["pool"] for guest in guests)
    excluded = set(split_list(job.get("exclude")))
    return any(str(guest.vmid) not in excluded for guest in guests)
