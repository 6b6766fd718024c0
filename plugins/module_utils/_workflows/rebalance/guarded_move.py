"""One move of a plan, with its probes, its way back and its place in the spreads."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..._analysis.planner.moves import PlannedMove
from ..._model.cluster import Cluster
from ..._model.errors import EvenkeelError
from ..._model.phrases import duration, listing
from ..._operations.commands.migrate import migrate_guest
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster
from ..._operations.read.lists import cluster_time
from ..._operations.read.probes import run_probes
from ..._operations.read.waiting import WaitTimeout, wait_for, wait_until_settled
from ..._operations.write.converge import converge
from ..._policy.document import Policy
from ..._policy.options import LONG_TIMEOUT
from ..._policy.spread import SpreadState, spread_states, with_homes


@dataclass(frozen=True)
class Timing:
    """Seconds."""

    quiet_period: int = 3600
    probe_limit: int = 300
    settle: int = 30  # Proxmox's figures lag a move, and the migration itself is load
    timeout: int = LONG_TIMEOUT
    plan_max_age: int = 86400


def unhealthy(cluster: Cluster, policy: Policy, sids: Collection[str] | None) -> dict[str, str]:
    failed = (probe for probe in run_probes(cluster, policy, sids) if not probe.ok)
    return {probe.sid: f"fails its probe at {probe.target} ({probe.detail})" for probe in failed}


@dataclass(frozen=True)
class GuardedMove:
    session: Session
    policy: Policy
    timing: Timing
    move: PlannedMove
    note: Callable[[str], None]

    def make(self, cluster: Cluster) -> None:
        """Raises when the guest is not healthy on its target in the end."""
        with self._out_of_its_zone_rules(cluster):
            self._go(self.move.target)
            if fault := self._lasting_fault():
                self._turn_back(fault)

    def _go(self, node: str) -> None:
        migrate_guest(self.session, self.move.sids[0], node, self.timing.timeout)

    def _lasting_fault(self) -> str | None:
        """The first probe waits for the move to settle: a guest may fail only after a moment."""
        arrived, began = cluster_time(self.session), time.monotonic()
        limit, settle = self.timing.probe_limit, self.timing.settle
        fault = None

        def settling() -> str | None:
            left = arrived + settle - cluster_time(self.session)
            return f"{duration(left)} to go on the cluster's clock" if left > 0 else None

        def probing() -> str | None:
            nonlocal fault
            waited = max(cluster_time(self.session) - arrived, time.monotonic() - began)
            fault = self._fault()
            return fault if waited < limit else None

        wait_for(self.session, "the load figures to settle", settling, settle + self.timing.timeout)
        if self.policy.probes:
            try:
                wait_for(self.session, f"{self.move.label} to pass its probe", probing, limit)
            except WaitTimeout:
                if fault is None:
                    raise
        return fault

    def _fault(self) -> str | None:
        cluster = read_cluster(self.session)
        faults = unhealthy(cluster, self.policy, self.move.sids)
        # A probe skips a stopped guest, but this one was running when it left.
        guests = (cluster.guests.get(sid) for sid in self.move.sids)
        faults |= {guest.sid: "is not running" for guest in guests if guest and not guest.running}
        return listing(f"{cluster.label(sid)} {why}" for sid, why in faults.items()) or None

    def _turn_back(self, fault: str) -> None:
        move, limit = self.move, duration(self.timing.probe_limit)
        cause = f"{limit} after the move to {move.target}, {fault}."
        self.note(f"{cause} Moving it back to {move.source}.")
        try:
            self._go(move.source)
        except EvenkeelError as error:
            raise EvenkeelError(f"{cause} It could not be moved back: {error}") from error
        health = "still fails" if self._fault() else "passes"
        raise EvenkeelError(
            f"{cause} It is back on {move.source}, where its probe {health}, and the run has"
            " stopped. Find the cause, or list the guest as protected, before the next run.",
            moved_back=list(move.sids),
        )

    @contextmanager
    def _out_of_its_zone_rules(self, cluster: Cluster) -> Iterator[None]:
        """Put straight into the new zone's rule, it would go where HA likes, full or not.

        If the run is killed meanwhile, `apply` finds a newcomer and gives it the zone where it is.
        """
        sids, before = self.move.sids, spread_states(cluster, self.policy)
        homes = [(state, state.homes.get(sid)) for state in before for sid in sids]
        stays = all(home in (None, state.zone_of(self.move.target)) for state, home in homes)
        if self.move.spread is None or stays:
            yield
            return
        try:
            self._rewrite(lambda _cluster, state, _was: state.released(sids), before)
            wait_until_settled(self.session, self.timing.timeout)
            yield
        finally:
            self._rewrite(self._housed, before)

    def _housed(self, cluster: Cluster, state: SpreadState, was: SpreadState) -> SpreadState:
        """As a newcomer, it has the zone where it is. After a failure it gets its old one back."""
        for sid in self.move.sids:
            service = cluster.services.get(sid)
            leaving = service is not None and service.target not in (None, self.move.source)
            at_source = sid in cluster.guests and cluster.guests[sid].node == self.move.source
            if at_source and not leaving and sid in was.homes:
                state = state.rehomed([sid], was.homes[sid])
        return state

    def _rewrite(
        self,
        edit: Callable[[Cluster, SpreadState, SpreadState], SpreadState],
        before: list[SpreadState],
    ) -> None:
        def change(cluster: Cluster) -> Cluster:
            pairs = zip(spread_states(cluster, self.policy), before, strict=True)
            return with_homes(cluster, [edit(cluster, state, was) for state, was in pairs])

        converge(self.session, change, max_moves=0)
