"""state.json: the baseline, our writes and each step's result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ..._model.cluster import Cluster
from ..._model.config import AUTO_REBALANCE
from ..._model.errors import InputError, RefusedError
from ..._model.id_ranges import pack_ids, unpack_ids
from ..._model.identity import why_foreign
from ..._model.notes import FinishedRollout, Pause, Pins
from ..._model.snapshot import dump_resource, dump_rule
from ..._policy.published import read_published
from ..safeguards.pilot import Pilot
from ..safeguards.pins import sids_of, unpinned, with_lasting_pins, with_noted_pins
from .ledger import Ledger, LedgerEntry
from .progress import rollout_note
from .retyped_state import Restoration

FORMAT = 1


@dataclass(frozen=True)
class State:
    id: str
    cluster: str | None
    revision: int = 0
    baseline: Mapping[str, Any] | None = None
    baseline_lost: bool = False
    ledger: Ledger = field(default_factory=Ledger)
    # Step 3's writes as step 2 foresaw them, for when the job that makes them is cancelled.
    planned: Ledger = field(default_factory=Ledger)
    tuning: Mapping[str, Any] | None = None
    pilot: Pilot | None = None
    steps: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)
    identity: str | None = None
    pins: Pins = field(default_factory=Pins)  # a copy of the note, in case that is lost
    started: int = 0  # of the rollout that noted those pins; one after a rollback may keep the id

    def with_pins_of(self, *clusters: Cluster) -> State:
        noted = [cluster.notes.get(Pins) or Pins() for cluster in clusters]
        temporary = pack_ids(vmid for one in noted for vmid in unpack_ids(one.rollout))
        lasting = pack_ids(vmid for one in noted for vmid in unpack_ids(one.lasting))
        started = [note.started for note in map(rollout_note, clusters) if note]
        return replace(self, pins=Pins(temporary, lasting), started=max(started, default=0))

    def with_lost_pins(self, cluster: Cluster) -> Cluster:
        """Only where the notes are behind this state: otherwise it is the state that is old."""
        note = rollout_note(cluster)
        done = (step for step, row in self.steps.items() if row["status"] == "done")
        if note and max(done, default=0) < note.step:
            return cluster
        pinned = cluster.ha_guests() - unpinned(cluster)
        temporary, lasting = (
            {
                sid
                for sid in sids_of(cluster, unpack_ids(ids)) & pinned
                if self.ledger.knows(cluster, sid)
            }
            for ids in (self.pins.rollout, self.pins.lasting)
        )
        return with_lasting_pins(with_noted_pins(cluster, temporary | lasting), lasting)

    def with_baseline(self, cluster: Cluster, new_id: str) -> State:
        """A baseline that has outlived its rollout and the configuration begins another one."""
        if self.baseline_lost or (self.baseline and (rollout_note(cluster) or self.ledger.made)):
            return self
        paused = cluster.notes.get(Pause)
        crs = cluster.crs.updated({AUTO_REBALANCE: True}) if paused else cluster.crs
        baseline = {
            "crs": dict(crs.stored),
            "resources": [dump_resource(item) for _sid, item in sorted(cluster.resources.items())],
            "rules": [dump_rule(item) for _name, item in sorted(cluster.rules.items())],
        }
        if self.baseline and all(self.baseline[part] == baseline[part] for part in baseline):
            return self
        rollout_id = new_id if self.baseline else self.id
        return replace(self, id=rollout_id, baseline={"time": cluster.time, **baseline})


def state_for(
    cluster: Cluster, given: State | None, found: list[State], new_id: str, vouched: bool = False
) -> State:
    """Choose among the saved states, the given one first, and bring it up to date."""
    known = _of_this_cluster(cluster, given, found, vouched)
    _check_note_is_latest(cluster, known)
    return replace(_chosen(cluster, known, given, new_id), identity=cluster.identity)


def _of_this_cluster(
    cluster: Cluster, given: State | None, found: list[State], vouched: bool
) -> list[State]:
    note, known = rollout_note(cluster), []
    for state in [given, *found] if given else found:
        why = why_foreign(cluster, state.cluster, state.identity, vouched)
        # Clusters of one name may share the output directory, each with a rollout of its own.
        is_meant = state is given or state.cluster != cluster.name or (note and note.id == state.id)
        if why and is_meant:
            raise RefusedError(f"The saved state {why} Give the right evenkeel_state, or none.")
        if why is None:
            known.append(state)
    return known


def _check_note_is_latest(cluster: Cluster, known: list[State]) -> None:
    """An earlier rollout's note would pass for finished work, and leave the later one's pins."""
    note = rollout_note(cluster)
    if note is None:
        return
    for state in known:
        standing = sids_of(cluster, unpack_ids(state.pins.rollout)) - unpinned(cluster)
        is_believed = state.id == note.id or isinstance(note, FinishedRollout)
        if is_believed and state.started > note.started and standing:
            raise RefusedError(
                "Datacenter > Notes are of an earlier rollout than the one that has pinned"
                f" {cluster.labels(standing)}. Somebody has saved them from an old browser tab."
                f" Delete the line `{note.KEY}` there, and run again."
            )


def _chosen(cluster: Cluster, known: list[State], given: State | None, new_id: str) -> State:
    note = rollout_note(cluster)
    fitting = [state for state in known if note is None or state.id == note.id]
    if note and given and not fitting:
        raise RefusedError(
            f"evenkeel_state is of rollout {given.id}, and this cluster's notes are of rollout"
            f" {note.id}. Give that rollout's state, or leave it out to go on without a baseline."
        )
    if not fitting:
        return State(note.id if note else new_id, cluster.name, baseline_lost=note is not None)
    best = max(fitting, key=lambda state: (state.baseline is not None, state.revision))
    if note is None:
        ledger = best.ledger.still_standing(cluster)
        # No notes, no rollback, and most writes absent: another cluster of this name. What looks
        # like ours here is its owner's.
        if best.steps and 2 * len(ledger.made) < len(best.ledger.made):
            return State(new_id, cluster.name, best.revision, best.baseline)
        return replace(best, ledger=ledger, baseline_lost=False)
    steps = {step: row for state in [*fitting, best] for step, row in state.steps.items()}
    ledger = Ledger(
        {**best.planned.changes, **best.ledger.changes}, {**best.planned.names, **best.ledger.names}
    )
    return replace(best, ledger=ledger.caught_up(cluster), planned=Ledger(), steps=steps)


def dump_state(state: State) -> dict[str, Any]:
    return {
        "format": FORMAT,
        **vars(state),
        "pilot": state.pilot and state.pilot.as_dict(),
        "steps": [row for _step, row in sorted(state.steps.items())],
        "pins": asdict(state.pins),
        "ledger": _dumped_ledger(state.ledger),
        "planned": _dumped_ledger(state.planned),
    }


def decode_state(data: object, origin: str, label: str | None) -> Mapping[str, Any] | None:
    """From the bytes of a file, the text of a survey answer, or a variable."""
    try:
        return read_published(data, "evenkeel_state", label)
    except InputError as error:
        raise _damaged(origin, str(error).removesuffix(".")) from error


def parse_state(document: Mapping[str, Any], origin: str, restoration: Restoration) -> State:
    try:
        _check_format(document, origin)
        return _parsed(restoration.of(document))
    except KeyError as error:
        raise _damaged(origin, f"it lacks {error}") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise _damaged(origin, str(error)) from error


def _damaged(origin: str, cause: str) -> InputError:
    return InputError(
        f"{origin} is not a rollout's state, or is damaged: {cause}. Restore state.json from a"
        " copy. Without it a rollout still goes on and evenkeel_rollback=balancer still works:"
        " move the file away."
    )


def _check_format(document: Mapping[str, Any], origin: str) -> None:
    if int(document["format"]) > FORMAT:
        raise InputError(
            f"{origin} has format {document['format']}, and this release reads up to {FORMAT}."
            " Upgrade the collection."
        )


def _parsed(document: Mapping[str, Any]) -> State:
    return State(
        id=document["id"],
        cluster=document["cluster"],
        revision=int(document["revision"]),
        baseline=document["baseline"],
        baseline_lost=document["baseline_lost"],
        ledger=_parsed_ledger(document["ledger"]),
        planned=_parsed_ledger(document["planned"]),
        tuning=document["tuning"],
        pilot=Pilot.from_dict(document["pilot"]) if document.get("pilot") else None,
        identity=document.get("identity"),
        pins=Pins(**document.get("pins", {})),
        started=int(document.get("started", 0)),
        steps={int(row["number"]): row for row in document["steps"]},
    )


def _dumped_ledger(ledger: Ledger) -> dict[str, Any]:
    changes = sorted(ledger.changes.items())
    writes = [{"kind": kind, "name": name, **vars(change)} for (kind, name), change in changes]
    return {"writes": writes, "guest_names": ledger.names}


def _parsed_ledger(document: Mapping[str, Any]) -> Ledger:
    changes = {
        (row["kind"], row["name"]): LedgerEntry(row["before"], row["ours"], tuple(row["pending"]))
        for row in document["writes"]
    }
    return Ledger(changes, document["guest_names"])
