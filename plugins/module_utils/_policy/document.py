"""The policy, parsed. Whatever is None was left out, and is left alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from .._model.config import Affinity, RuleType

MemoryBasis = Literal["expected", "configured", "used"]

FORMAT = 1
DEFAULT_MIGRATIONS_PER_HOUR = 30
QDEVICE = "qdevice"  # in a zone: where the QDevice stands

SelectorKind = Literal["id", "range", "name", "tag", "pool", "all", "query"]
CrsValue = str | float | bool | None  # None restores the default


@dataclass(frozen=True, slots=True)
class Selector:
    kind: SelectorKind
    text: str  # as messages show it
    value: str = ""  # a name, tag, pool or query; for ids "vm", "ct" or "" for either
    first: int = 0
    last: int = 0


@dataclass(frozen=True, slots=True)
class Selection:
    selectors: tuple[Selector, ...]
    exclude: tuple[Selector, ...] = ()
    optional: bool | None = None  # None where the user has no such key to set
    place: str = "guests"


@dataclass(frozen=True, slots=True)
class ResourceEntry:
    selection: Selection
    absent: bool = False
    fields: Mapping[str, str | int | bool] = field(default_factory=dict)  # named as in Resource
    place: str = ""


@dataclass(frozen=True, slots=True)
class RuleEntry:
    name: str
    absent: bool = False
    type: RuleType | None = None
    affinity: Affinity | None = None
    selection: Selection | None = None
    members: Literal["exact", "add", "remove"] = "exact"
    nodes: Mapping[str, int] | None = None  # names as typed
    strict: bool | None = None
    enabled: bool | None = None
    comment: str | None = None  # empty clears it
    place: str = ""
    flawed: bool = False  # something in it could not be read, so its gaps mean nothing


@dataclass(frozen=True, slots=True)
class Spread:
    name: str
    selection: Selection
    across: Literal["zones", "nodes"] = "zones"
    strict: bool = False


@dataclass(frozen=True, slots=True)
class Probe:
    """Either `url`, or `host` and `port`. Both may hold {name}, {vmid} and {node}."""

    selection: Selection
    url: str | None = None
    host: str | None = None
    port: int | None = None
    timeout: float = 5.0


@dataclass(frozen=True, slots=True)
class QuietPeriod:
    text: str
    days: frozenset[int]  # on which it begins; Monday is 0
    start: int  # minutes after midnight
    end: int  # not above `start` when it runs into the next day


@dataclass(frozen=True, slots=True)
class RolloutSettings:
    pilot: Selection | None = None
    observe: int | None = None  # seconds
    pilot_observe: int | None = None
    max_migrations_per_hour: float | None = None

    @property
    def most_per_hour(self) -> float:
        limit = self.max_migrations_per_hour
        return DEFAULT_MIGRATIONS_PER_HOUR if limit is None else limit


@dataclass(frozen=True, slots=True)
class FailoverSettings:
    memory_basis: MemoryBasis = "expected"
    host_reserve: int | None = None  # bytes kept free on each node; None: by the node's size


@dataclass(frozen=True, slots=True)
class Acceptance:
    finding: str
    reason: str
    subjects: tuple[str, ...] = ()  # none: every subject


@dataclass(frozen=True)
class Policy:
    crs: Mapping[str, CrsValue] = field(default_factory=dict)  # by API key
    resources: tuple[ResourceEntry, ...] = ()
    rules: tuple[RuleEntry, ...] = ()
    zones: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # nodes as typed
    spread: tuple[Spread, ...] = ()
    probes: tuple[Probe, ...] = ()
    quiet_hours: tuple[QuietPeriod, ...] = ()
    rollout: RolloutSettings = field(default_factory=RolloutSettings)
    failover: FailoverSettings = field(default_factory=FailoverSettings)
    never_shutdown: Selection | None = None
    accept: tuple[Acceptance, ...] = ()
    resets_crs: bool = False  # every stored key goes before `crs` is applied
    sections: frozenset[str] = frozenset()  # those given: no other is ever pruned
    mistakes: tuple[str, ...] = ()  # only in a draft
