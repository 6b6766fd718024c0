"""Writes to the cluster, each entered in the rollout's state before it is made."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

from ..._analysis.rollout.gates import in_transit
from ..._analysis.rollout.ledger import Ledger
from ..._analysis.rollout.state import State
from ..._model.cluster import Cluster
from ..._model.power import worth_asking
from ..._model.scheduler.forecast import forecast
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster
from ..._operations.read.waiting import wait_for, wait_until_settled
from ..._operations.write.converge import converge
from ..._policy.plan import expected_moves, plan_writes
from ..._policy.writes import OptionsWrite
from .state_file import load_state, new_rollout_id, save_state

Change = Callable[[Cluster], Cluster]


class RolloutWriter:
    """In check mode the changes add up on an imagined cluster, so later steps can build on them."""

    def __init__(self, session: Session, cluster: Cluster) -> None:
        self.session = session
        self.cluster = cluster  # as last seen
        self.state = load_state(session, cluster)
        self.imagined = False
        # Sees the cluster before and after each change, ahead of its writes, and may refuse it.
        self.on_change: Callable[[Cluster, Cluster], None] = lambda _have, _want: None
        self._before_imagining = cluster
        self._imagined_ledger = Ledger()

    @property
    def real_cluster(self) -> Cluster:
        return self._before_imagining if self.imagined else self.cluster

    @property
    def state_as_planned(self) -> State:
        """With the imagined writes, which must never be saved or published."""
        return replace(self.state, ledger=self._imagined_ledger) if self.imagined else self.state

    def read(self, *gather: str) -> Cluster:
        if not self.imagined:
            self.cluster = read_cluster(self.session, *gather)
        return self.cluster

    def assume(self, cluster: Cluster) -> None:
        """In check mode: go on from this, and read no more."""
        self._before_imagining, self.cluster, self.imagined = self.real_cluster, cluster, True

    def save(self, state: State) -> None:
        self.state = save_state(self.session, state)

    def keep_baseline(self) -> None:
        self.save(self.state.with_baseline(self.cluster, new_rollout_id()))

    def write(
        self, change: Change, allow_restarts: bool = False, max_moves: int | None = None
    ) -> Cluster:
        if self.session.check_mode:
            return self._imagine(change)
        outcome = converge(
            self.session,
            lambda fresh: change(_refreshed(self.cluster, fresh)),
            allow_restarts=allow_restarts,
            max_moves=max_moves,
            before_writes=self._intend,
            in_doubt=worth_asking,
        )
        self.cluster = _refreshed(self.cluster, outcome.after)
        if outcome.changed:
            self.save(replace(self.state, ledger=self.state.ledger.confirmed(self.cluster)))
        return self.cluster

    def settle(self, timeout: float) -> Cluster:
        if not self.session.check_mode:
            self.cluster = _refreshed(self.cluster, wait_until_settled(self.session, timeout))
        return self.cluster

    def wait_until_at_rest(self, sids: Collection[str], timeout: float) -> None:
        def look() -> str | None:
            self.cluster = _refreshed(self.cluster, read_cluster(self.session))
            return in_transit(self.cluster, sids)

        if not self.session.check_mode:
            wait_for(self.session, "HA to finish what it has begun", look, timeout)

    def _intend(self, have: Cluster, want: Cluster) -> None:
        self.on_change(have, want)
        ledger = self.state.ledger.intending(have, want)
        self.save(replace(self.state, ledger=ledger, planned=Ledger()))

    def _imagine(self, change: Change) -> Cluster:
        if not self.imagined and any(g.config is None for g in self.cluster.guests.values()):
            self.read("details")
        have = self.cluster
        want = change(have)
        self.on_change(have, want)
        for write in plan_writes(have, want):
            self.session.changed = True
            if not isinstance(write, OptionsWrite) or write.crs != write.crs_before:
                self.session.say(f"Would {write}")
        self._imagined_ledger = self.state_as_planned.ledger.intending(have, want).confirmed(want)
        self.assume(forecast(want, balancer=False).after if expected_moves(have, want) else want)
        return self.cluster


def _refreshed(known: Cluster, fresh: Cluster) -> Cluster:
    """A plain reading, with the details that were read earlier and do not change by the minute."""
    guests = {
        sid: replace(guest, config=known.guests[sid].config, history=known.guests[sid].history)
        if sid in known.guests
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
