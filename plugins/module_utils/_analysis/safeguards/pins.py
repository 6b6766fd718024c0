"""The rollout's pins. A pin is noted before it is set and until after it is lifted."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from ..._model.cluster import Cluster
from ..._model.id_ranges import pack_ids, unpack_ids
from ..._model.notes import Pins
from ..._policy.selectors import vmid_of


def sids_of(cluster: Cluster, vmids: Collection[int]) -> frozenset[str]:
    return frozenset(sid for sid in cluster.resources if vmid_of(sid) in vmids)


def rollout_pins(cluster: Cluster) -> frozenset[str]:
    return sids_of(cluster, unpack_ids(_noted(cluster).rollout))


def lasting_pins(cluster: Cluster) -> frozenset[str]:
    return sids_of(cluster, unpack_ids(_noted(cluster).lasting))


def unpinned(cluster: Cluster) -> frozenset[str]:
    return frozenset(sid for sid in cluster.ha_guests() if not cluster.resources[sid].pinned)


def with_noted_pins(cluster: Cluster, sids: Iterable[str]) -> Cluster:
    """Note these as ours until the rollout widens its scope."""
    pins = _noted(cluster)
    vmids = set(map(vmid_of, sids)) - unpack_ids(pins.lasting)
    return _with(cluster, unpack_ids(pins.rollout) | vmids, unpack_ids(pins.lasting))


def with_lasting_pins(cluster: Cluster, sids: Iterable[str]) -> Cluster:
    """Of these, note as lasting the pins that are ours or are about to be."""
    pins = _noted(cluster)
    vmids = set(map(vmid_of, (rollout_pins(cluster) | unpinned(cluster)).intersection(sids)))
    return _with(cluster, unpack_ids(pins.rollout) - vmids, unpack_ids(pins.lasting) | vmids)


def with_pins(cluster: Cluster, sids: Iterable[str]) -> Cluster:
    return _flagged(cluster, dict.fromkeys(unpinned(cluster).intersection(sids), False))


def without_pins(cluster: Cluster, sids: Iterable[str], declared: Mapping[str, bool]) -> Cluster:
    ours = rollout_pins(cluster).intersection(sids) - unpinned(cluster)
    return _flagged(cluster, {sid: declared.get(sid) for sid in ours})


def without_stale_pins(cluster: Cluster, given_up: Iterable[str] = ()) -> Cluster:
    """Forget the temporary pins that no longer stand, and those that are no longer ours."""
    standing = rollout_pins(cluster).difference(unpinned(cluster), given_up)
    return _with(cluster, map(vmid_of, standing), unpack_ids(_noted(cluster).lasting))


def _flagged(cluster: Cluster, flags: Mapping[str, bool | None]) -> Cluster:
    changed = {sid: replace(cluster.resources[sid], auto_rebalance=on) for sid, on in flags.items()}
    return replace(cluster, resources={**cluster.resources, **changed})


def _noted(cluster: Cluster) -> Pins:
    return cluster.notes.get(Pins) or Pins()


def _with(cluster: Cluster, temporary: Iterable[int], lasting: Iterable[int]) -> Cluster:
    pins = Pins(pack_ids(temporary), pack_ids(lasting))
    notes = cluster.notes.drop(Pins) if pins == Pins() else cluster.notes.put(pins)
    return replace(cluster, notes=notes)
