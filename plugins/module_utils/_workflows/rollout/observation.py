"""The gate of steps 5 and 7: do the indicators hold?"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import NoReturn

from ..._analysis.history.indicators import Indicators
from ..._analysis.rollout.gates import breaches, rate_limit
from ..._analysis.rollout.progress import check_allowed_to_go_on, note_of, with_progress
from ..._analysis.rollout.wanted import with_balancer_off
from ..._analysis.safeguards.pilot import picks_within
from ..._analysis.safeguards.pins import sids_of, with_lasting_pins, with_pins
from ..._model.clock import time_text
from ..._model.cluster import Cluster
from ..._model.errors import EvenkeelError, RefusedError
from ..._model.id_ranges import unpack_ids
from ..._model.notes import PILOT
from ..._model.phrases import count, duration, listing, percent
from ..._model.scheduler.forecast import forecast
from ..._operations.read.cluster import read_cluster
from ..._operations.read.lists import cluster_time
from ..._operations.read.observe import observe, watch
from ..._operations.read.probes import run_probes
from ..._operations.read.waiting import WaitTimeout
from ..._operations.write.lock import PATIENCE_SECONDS, locked
from ..emergency_stop import emergency_stop
from .step import Step

MOST_MOVES_FORECAST = 50


def check_probes(step: Step, cluster: Cluster) -> None:
    """One that fails already would be blamed on the balancer."""
    results = [] if step.session.check_mode else run_probes(cluster, step.policy)
    if failed := [result for result in results if not result.ok]:
        probes = (f"{cluster.label(one.sid)} at {one.target} ({one.detail})" for one in failed)
        raise RefusedError(
            f"Probes fail before the balancer's scope has grown: {listing(probes, 4)}."
            " Fix the application or the probe, and run again."
        )


def conclude_observation(step: Step, number: int, pilot: Collection[str] | None) -> None:
    """Go on to the next step, leave this one observing, or switch off and fail."""
    writer = step.writer
    note = note_of(writer.cluster)
    since, until = note.observing_since or 0, step.settings.observed_until(note)
    if step.session.check_mode:
        _forecast_moves(step, step.settings.observation(number), ends=pilot is not None)
    else:
        seen = _look(step, since, until, pilot)
        _judge(step, seen, pilot)
        if seen.until < until:
            _leave_observing(step, seen, until)
            return
        if seen.under_way:
            seen = _seen_to_the_end(step, seen)
            _judge(step, seen, pilot)
        if seen.unread:
            raise RefusedError(f"{seen.why_unknown()} Run again then; nothing was changed.")
        check_allowed_to_go_on(read_cluster(step.session))
        for line in seen.summary():
            step.session.say(line)
        step.conclude("The indicators hold.")
    writer.write(lambda c: with_progress(c, step=number + 1, observing_since=None))


def stop_if_breached(step: Step) -> None:
    """For a run that cannot go on with the observation, and must not leave harm running."""
    cluster = step.writer.cluster
    note = note_of(cluster)
    pilot = sids_of(cluster, unpack_ids(note.pilot)) if note.step == PILOT else None
    _judge(step, observe(step.session, note.observing_since or 0, policy=step.policy), pilot)


def _look(step: Step, since: int, until: int, pilot: Collection[str] | None) -> Indicators:
    session = step.session
    now = cluster_time(session)
    if now >= until or not step.settings.wait:
        # A run that comes late judges up to now: what went wrong since counts as well.
        return observe(session, since, max(until, now), policy=step.policy)

    def breached(seen: Indicators) -> bool:
        # An observation that went on after an emergency stop would pass on nothing.
        cluster = read_cluster(session)
        check_allowed_to_go_on(cluster)
        step.writer.check_undisturbed(cluster)
        return bool(_breaches(step, seen, pilot))

    # It may take a day, in which `apply`, a window or a rollback must be able to run.
    step.writer.release()
    return watch(session, since, until, policy=step.policy, stop_when=breached)


def _breaches(step: Step, seen: Indicators, pilot: Collection[str] | None) -> list[str]:
    note = note_of(step.writer.cluster)
    limit = rate_limit(step.policy, note, step.settings.observation(note.step))
    return breaches(step.writer.cluster, seen, limit, pilot)


def _judge(step: Step, seen: Indicators, pilot: Collection[str] | None) -> None:
    step.report.indicators = seen.as_dict()
    if found := _breaches(step, seen, pilot):
        _stop_on_breach(step, seen, found)


def _seen_to_the_end(step: Step, seen: Indicators) -> Indicators:
    """A move that has not ended is no pass."""
    try:
        moving = {move.sid for move in seen.under_way}
        step.writer.wait_for_moves(moving, step.settings.timeout)
    except WaitTimeout as error:
        _stop_on_breach(step, seen, [f"A migration does not end. {error}"])
    again = observe(step.session, seen.since, seen.until)
    return replace(seen, migrations=again.migrations, unread=again.unread)


def _leave_observing(step: Step, seen: Indicators, until: int) -> None:
    step.report.status, end = "observing", time_text(step.writer.cluster, until)
    step.session.keep(run_again_after=end)
    step.conclude(
        f"Observing, with {count(len(seen.balancer_moves), 'migration')} so far. This step is not"
        f" done: run again after {end}, in {duration(until - seen.until)}."
    )


def _stop_on_breach(step: Step, seen: Indicators, found: list[str]) -> NoReturn:
    culprits = {move.sid for move in [*seen.faults, *seen.bounces]}
    remedy = "Deal with the cause, then run the rollout again to repeat this observation."
    try:
        with locked(step.session, PATIENCE_SECONDS):
            step.writer.protect(lambda c: with_lasting_pins(with_balancer_off(c), culprits))
    except EvenkeelError as error:
        step.session.warn(
            f"The failed observation cannot be noted, so an emergency stop is made. {error}"
        )
        emergency_stop(step.session)
    try:
        cluster = step.writer.protect(lambda c: with_pins(with_lasting_pins(c, culprits), culprits))
    except EvenkeelError as error:
        remedy = f"The guests that caused it could not be pinned. {error}\n{remedy}"
    else:
        if culprits:
            remedy = f"Pinned permanently: {cluster.labels(culprits)}. {remedy}"
    headline = "The indicators do not hold, so the balancer is now off."
    raise RefusedError("\n".join([headline, *(f"- {line}" for line in found), remedy]))


def _forecast_moves(step: Step, seconds: int, ends: bool) -> None:
    """A pilot `ends` before the moves that come later; at full scope the balancer goes on."""
    writer = step.writer
    ahead = forecast(writer.detailed(), max_moves=MOST_MOVES_FORECAST)
    if ends and len(in_time := picks_within(ahead.migrations, seconds)) < len(ahead.migrations):
        ahead = forecast(writer.cluster, max_moves=len(in_time))
    for move in writer.assume_moves(ahead):
        who, label = (
            "The balancer" if move["by_balancer"] else "HA",
            writer.cluster.label(move["sid"]),
        )
        step.tell(f"{who} would move {label} from {move['source']} to {move['target']}.")
    step.conclude(
        f"Would observe for {duration(seconds)}. At today's load the imbalance would go from"
        f" {percent(ahead.imbalance)} to {percent(ahead.final_imbalance)}."
    )
