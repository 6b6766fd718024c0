"""Recorded load, as columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from .errors import InputError

LARGEST = 2**64  # no figure from Proxmox reaches this

Sample = float | None  # None where Proxmox has no sample


@dataclass(frozen=True, slots=True)
class Series:
    """Samples `step` seconds apart from `start`, under their rrddata keys.

    A column is one comma-separated string: Ansible walks every item of a list each time a
    snapshot passes through a variable, and a week of a cluster has millions of samples.
    """

    start: int
    step: int
    columns: Mapping[str, str]

    def column(self, key: str) -> list[Sample]:
        """The samples under `key`; empty when it was not recorded."""
        text = self.columns.get(key)
        try:
            return [float(item) if item else None for item in text.split(",")] if text else []
        except ValueError as error:
            raise InputError(
                f"The snapshot's history of {key} is damaged: {error}. Take the snapshot again."
            ) from None

    def latest(self, key: str) -> Sample:
        """The last sample that was recorded, without reading the others."""
        last = self.columns.get(key, "").rstrip(",").rpartition(",")[2]
        return next(iter(replace(self, columns={key: last}).column(key)), None)


History = Mapping[str, Series]  # by timeframe: day, week


def pack_column(samples: Iterable[Sample]) -> str:
    return ",".join("" if sample is None else f"{sample:.5g}" for sample in samples)
