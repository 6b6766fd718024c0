"""One look at Proxmox's own balancer: quiet hours, probes, and guests that need a pin."""

from __future__ import annotations

from typing import Any

from .._analysis.history.indicators import Indicators
from .._analysis.safeguards.guard import guests_to_pin
from .._analysis.safeguards.pins import with_lasting_pins, with_pins
from .._model.cluster import Cluster
from .._model.notes import Pause, Stop
from .._model.report import ReportSection, StepReport
from .._operations.files.report import save_section
from .._operations.module.session import Session
from .._operations.read.cluster import read_cluster
from .._operations.read.lists import cluster_time
from .._operations.read.observe import observe
from .._operations.write.converge import converge
from .._operations.write.lock import clear_leftovers
from .._operations.write.pause import pause_balancer, resume_balancer
from .._policy.document import Policy
from .._policy.quiet_hours import is_quiet

OWNER = "guard"


def guard(session: Session, policy: Policy, look_back: int, failures: int) -> dict[str, Any]:
    cluster = read_cluster(session, "health")
    now = cluster.time or cluster_time(session)
    session.require("journal")
    clear_leftovers(session, cluster)
    quiet = is_quiet(policy.quiet_hours, now, cluster)
    # First, since it depends on nothing that could fail to be read.
    switch = _pause(session, cluster) if quiet else None
    seen = observe(session, now - look_back, policy=policy)
    pins = guests_to_pin(cluster, seen, failures)
    if pins:
        converge(session, lambda fresh: with_pins(with_lasting_pins(fresh, pins), pins))
    # Last, so that the balancer never runs before the pins are set.
    switch = switch or _resume(session, cluster)

    verb = "Would pin" if session.check_mode else "Pinned"
    alarms = [f"{verb} {cluster.label(sid)}: it {why}." for sid, why in pins.items()]
    alarms += [
        f"{cluster.label(probe.sid)} fails its probe at {probe.target} ({probe.detail})."
        for probe in seen.probe_failures
    ]
    for node, why in seen.unread.items():
        session.warn(f"What the balancer did on {node} is unknown: {why}.")
    for line in (switch, *seen.summary(), *alarms):
        session.say(line)
    latest = read_cluster(session, "health") if session.changed else cluster
    save_section(session, latest, "guard", _section(switch, seen, alarms))
    return {
        "summary": switch,
        "quiet": quiet,
        "pinned": list(pins),
        "alarms": alarms,
        "indicators": seen.as_dict(),
    }


def _pause(session: Session, cluster: Cluster) -> str:
    if cluster.crs.balancing and pause_balancer(session, OWNER, ""):
        verb = "Would pause" if session.check_mode else "Paused"
        return f"{verb} the balancer for quiet_hours."
    return "It is within quiet_hours, and the balancer is not running."


def _resume(session: Session, cluster: Cluster) -> str:
    pause = cluster.notes.get(Pause)
    if pause is None or pause.owner != OWNER or not resume_balancer(session, OWNER):
        return "It is outside quiet_hours, and the balancer is left as it is."
    verb = "Would end" if session.check_mode else "Ended"
    stop = " The emergency stop keeps the balancer off." if cluster.notes.get(Stop) else ""
    return f"{verb} the pause for quiet_hours.{stop}"


def _section(switch: str, seen: Indicators, alarms: list[str]) -> dict[str, Any]:
    verdict = " ".join(alarms[:3]) or "No guest needs a pin, and no probe fails."
    quiet_hours = StepReport("Quiet hours", summary=switch)
    moves = StepReport(
        "Moves and probes",
        status="failed" if alarms else "done",
        summary="Somebody should look." if alarms else verdict,
        notes=alarms,
        indicators=seen.as_dict(),
    )
    steps = [quiet_hours.as_short_dict(), moves.as_short_dict()]
    return ReportSection("Guard", verdict, steps).as_dict()
