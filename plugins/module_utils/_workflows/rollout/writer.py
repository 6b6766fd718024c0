"""Writes to the cluster, each entered in the rollout's state before it is made."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from ..._analysis.report.load_forecast import move_rows
from ..._analysis.rollout.gates import in_transit
from ..._analysis.rollout.ledger import Ledger
from ..._analysis.rollout.progress import note_of, position
from ..._analysis.rollout.state import State
from ..._model.claims import ROLLOUT
from ..._model.cluster import Cluster
from ..._model.errors import InputError, RefusedError
from ..._model.power import worth_asking
from ..._model.scheduler.forecast import Forecast, forecast
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster, with_identity
from ..._operations.read.waiting import wait_for_cluster, wait_until_settled
from ..._operations.write.claims import RenewedClaim
from ..._operations.write.converge import converge
from ..._operations.write.execute import StoppedError
from ..._policy.plan import expected_moves, plan_writes
from ..._policy.writes import OptionsWrite
from .state_file import load_state, new_rollout_id, save_state, saved_progress

Change = Callable[[Cluster], Cluster]
_POSITION = "rollout"


class RolloutWriter:
    """In check mode the changes add up on a simulated cluster, so later steps can build on them."""

    def __init__(self, session: Session, cluster: Cluster, work: str = ROLLOUT) -> None:
        self.session = session
        self.cluster = cluster if cluster.identity else with_identity(session, cluster)
        self._saved: object = None  # the file's progress, as this run last read or wrote it
        self.state = self._load(self.cluster)
        self._claim = RenewedClaim(session, work)
        self._position = position(cluster)  # as this run last left it, or first found it
        self.simulated = False
        # Sees the cluster before and after each change, ahead of its writes, and may refuse it.
        self.on_change: Callable[[Cluster, Cluster], None] = lambda _have, _want: None
        self._before_simulating = cluster
        self._simulated_ledger = Ledger()
        self.simulated_moves: list[dict[str, Any]] = []

    @property
    def real_cluster(self) -> Cluster:
        return self._before_simulating if self.simulated else self.cluster

    @property
    def state_as_planned(self) -> State:
        """With the simulated writes, which must never be saved or published."""
        return replace(self.state, ledger=self._simulated_ledger) if self.simulated else self.state

    def read(self, *gather: str) -> Cluster:
        if not self.simulated:
            self.cluster = read_cluster(self.session, *gather)
        return self.cluster

    def detailed(self) -> Cluster:
        """What a simulation starts from, as it cannot read later."""
        lacking = any(guest.config is None for guest in self.cluster.guests.values())
        return self.read("details") if lacking else self.cluster

    def assume(self, cluster: Cluster) -> None:
        """In check mode: go on from this, and read no more."""
        self._before_simulating, self.cluster, self.simulated = self.real_cluster, cluster, True

    def assume_moves(self, ahead: Forecast) -> list[dict[str, Any]]:
        moves = move_rows(self.cluster, ahead)
        self.simulated_moves += moves
        self.assume(replace(ahead.after, notes=self.cluster.notes))
        return moves

    def save(self, state: State) -> None:
        if self._is_overtaken():
            raise RefusedError(
                "Another run has gone on with the rollout since this one read its state. This run"
                " stops. Run the rollout again to continue."
            )
        self.state = save_state(self.session, state)
        self._saved = saved_progress(self.session, self.cluster)

    def save_if_possible(self, state: State) -> None:
        """For what only tells of the past. A full disk must not hide a breach."""
        try:
            self.save(state)
        except (InputError, RefusedError) as error:
            self.state = replace(state, revision=state.revision + 1)
            self.session.warn(f"The rollout's state is not saved. {error}")

    def go_on_from_last_task(self, anew: bool) -> None:
        """Between two tasks a run holds no claim."""
        if not anew:
            self._position = self.session.memory.recall(_POSITION) or self._position
        self.check_undisturbed(self.cluster)
        self._remember(self.cluster)

    def check_undisturbed(self, cluster: Cluster) -> None:
        if position(cluster) != self._position:
            raise RefusedError(
                "The rollout's notes have changed since this run last saw them: another run has"
                " gone on with it or rolled it back, or Datacenter > Notes were saved from an old"
                " tab. This run stops. Run the rollout again to continue."
            )

    def claim_as_it_stands(self) -> Cluster:
        """Whatever the run that was waited for has done."""
        if not self.session.check_mode:
            self._claim.take()
            self.state = self._load(self.read("health"))
            self._remember(self.cluster)
        return self.cluster

    def release(self) -> None:
        """The next write claims the rollout again."""
        self._claim.release()

    def keep_baseline(self) -> None:
        self.save(self.state.with_baseline(self.cluster, new_rollout_id()))

    def write(
        self, change: Change, allow_restarts: bool = False, max_moves: int | None = None
    ) -> Cluster:
        return self._write(change, allow_restarts, max_moves, self._claim_once, self.save)

    def protect(self, change: Change) -> Cluster:
        """Switch off or pin. That waits for no claim, and not for the disk."""
        return self._write(change, False, None, lambda _have: False, self.save_if_possible)

    def settle(self, timeout: float) -> Cluster:
        if not self.session.check_mode:
            self.cluster = _refreshed(self.cluster, wait_until_settled(self.session, timeout))
        return self.cluster

    def wait_for_moves(self, sids: Collection[str], timeout: float) -> None:
        def pending(seen: Cluster) -> str | None:
            self.cluster = _refreshed(self.cluster, seen)
            return in_transit(self.cluster, sids)

        if not self.session.check_mode:
            wait_for_cluster(self.session, "HA to finish what it has begun", pending, timeout)

    def _write(
        self,
        change: Change,
        allow_restarts: bool,
        max_moves: int | None,
        claim: Callable[[Cluster], bool],
        save: Callable[[State], None],
    ) -> Cluster:
        if self.session.check_mode:
            return self._simulate(change)

        def wanted(fresh: Cluster) -> Cluster:
            self.check_undisturbed(fresh)
            return change(_refreshed(self.cluster, fresh))

        def intend(have: Cluster, want: Cluster) -> None:
            state = self.state.with_pins_of(have, want)
            save(replace(state, ledger=state.ledger.intending(have, want), planned=Ledger()))

        try:
            outcome = converge(
                self.session,
                wanted,
                allow_restarts=allow_restarts,
                max_moves=max_moves,
                vet=self.on_change,
                before_writes=intend,
                in_doubt=worth_asking,
                claim=claim,
                as_forecast=True,
            )
        except StoppedError:
            self.session.memory.keep(_POSITION, None)  # how far it got is not known
            raise
        self.cluster = _refreshed(self.cluster, outcome.after)
        self._remember(self.cluster)
        if outcome.changed:
            state = self.state.with_pins_of(self.cluster)
            self.save_if_possible(replace(state, ledger=state.ledger.confirmed(self.cluster)))
        return self.cluster

    def _claim_once(self, _have: Cluster) -> bool:
        if self._claim.held:
            return False
        claimed = self._claim.take().after
        self.check_undisturbed(claimed)
        # A run that was cut off in this step may have saved more since this one began.
        saved = self._load(replace(claimed, identity=self.cluster.identity))
        if saved.id == self.state.id and saved.revision > self.state.revision:
            self.state = saved
        return True

    def _load(self, cluster: Cluster) -> State:
        self._saved = saved_progress(self.session, cluster)
        return load_state(self.session, cluster)

    def _is_overtaken(self) -> bool:
        """Without the claim, a save could erase another run's only record of its writes."""
        if self._claim.held or self.session.check_mode:
            return False
        return saved_progress(self.session, self.cluster) not in (None, self._saved)

    def _remember(self, cluster: Cluster) -> None:
        self._position = position(cluster)
        self.session.memory.keep(_POSITION, self._position)

    def _simulate(self, change: Change) -> Cluster:
        have = self.detailed()
        want = change(have)
        self.on_change(have, want)
        for write in plan_writes(have, want):
            self.session.changed = True
            if not isinstance(write, OptionsWrite) or write.crs != write.crs_before:
                self.session.say(f"Would {write}")
        self._simulated_ledger = self.state_as_planned.ledger.intending(have, want).confirmed(want)
        self.assume(want)
        if expected_moves(have, want):
            self.assume_moves(forecast(want, balancer=False))
        return self.cluster


class StatelessWriter(RolloutWriter):
    """Only to `protect`, where the state cannot be read. The notes tell a later run what it did."""

    def save(self, state: State) -> None:
        self.state = state

    def _load(self, cluster: Cluster) -> State:
        return State(note_of(cluster).id, cluster.name, baseline_lost=True)


def _refreshed(known: Cluster, fresh: Cluster) -> Cluster:
    """A plain reading, with the details that were read earlier and do not change by the minute."""
    guests = {
        sid: replace(guest, config=was.config, snapshots=was.snapshots, history=was.history)
        if (was := known.guests.get(sid))
        else guest
        for sid, guest in fresh.guests.items()
    }
    nodes = {
        name: replace(known.nodes.get(name, node), status=node.status, cpu=node.cpu, mem=node.mem)
        for name, node in fresh.nodes.items()
    }
    return replace(
        known,
        nodes=nodes,
        guests=guests,
        crs=fresh.crs,
        resources=fresh.resources,
        rules=fresh.rules,
        notes=fresh.notes,
        manager=fresh.manager,
        quorate=fresh.quorate,
    )
