"""Our notes: one delimited block in the datacenter description.

A scheduled job has no files to tell it what a rollout or a maintenance run did, so whatever
decides who may touch the balancer is kept on the cluster.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, ClassVar, TypeVar

from .errors import RefusedError

STEP_NAMES = {
    1: "health",
    2: "inventory",
    3: "rules",
    4: "static",
    5: "pilot",
    6: "exclusions",
    7: "full scope",
    8: "drills",
}
FIRST_WRITING_STEP = 3
PILOT, EXCLUSIONS, FULL_SCOPE, DRILLS = 5, 6, 7, 8

RECOVER = "ansible-playbook evenkeel.pve.recover"
ARM = "ansible-playbook evenkeel.pve.arm"
RECOVERY = "recover"  # the owner of rolling work that is only being undone

LOCK_RULE = "evenkeel-lock"
STOP_RULE = "evenkeel-stop-"  # and the stop's id

BEGIN = "<!-- evenkeel.pve: begin. Its playbooks read these notes; please do not edit them. -->"
END = "<!-- evenkeel.pve: end -->"
_BLOCK = re.compile(rf"^{re.escape(BEGIN)}[ \r]*$(.*?)^{re.escape(END)}[ \r]*$\n?", re.M | re.S)
_LINE = re.compile(r"- ([a-z_-]+): `(\{.*\})`")


class DamagedNotesError(RefusedError):
    """Somebody has edited the block, so who owns the balancer cannot be told."""


class NotesFullError(RefusedError):
    """The description has no room for our block."""


@dataclass(frozen=True)
class Entry:
    """One line of the block. Fields are JSON values; times are on the cluster's clock."""

    KEY: ClassVar[str]


EntryT = TypeVar("EntryT", bound=Entry)


@dataclass(frozen=True)
class Stop(Entry):
    """The emergency stop. It outlasts any pause, until `evenkeel_balancer_on: true`."""

    KEY = "emergency-stop"
    since: int = 0
    id: str = ""  # new with each stop; several are joined by "+"
    run: str = ""
    at: float = 0  # on the clock of the controller that made it

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(self.id.split("+"))


@dataclass(frozen=True)
class Claim(Entry):
    owner: str = ""  # the role or playbook
    run: str = ""  # empty: meant to outlast the run that made it
    since: int = 0
    ended: bool = False  # the run gave up and said so, or was found to be over


@dataclass(frozen=True)
class Pause(Claim):
    """The balancer was on and we switched it off for a while."""

    KEY = "pause"


@dataclass(frozen=True)
class Rollout(Entry):
    """Present only while a rollout is under way."""

    KEY = "rollout"
    step: int = 1  # the first step that is not done
    started: int = 0
    observing_since: int | None = None
    widened: int = 0  # when the scope under observation was complete
    catching_up: int = 0  # the moves that were forecast when it became the full scope
    id: str = ""  # ties the cluster to the state that holds its baseline
    balancer_on: bool = False  # as we left it, so that somebody else's "off" shows
    pilot: str = ""  # guest id ranges
    stays_off: str = ""  # why this rollout will end with the balancer off
    crs: Mapping[str, str | None] = field(default_factory=dict)  # the keys that we wrote

    @property
    def at_full_scope(self) -> bool:
        observing = self.observing_since is not None
        return self.step > FULL_SCOPE or (self.step == FULL_SCOPE and observing)


@dataclass(frozen=True)
class FinishedRollout(Rollout):
    """Without it, a finished cluster would look like one whose balancer was on untested."""

    KEY = "finished-rollout"


@dataclass(frozen=True)
class Pins(Entry):
    """The pins that we set, as guest id ranges (see `pack_ids`)."""

    KEY = "pins"
    rollout: str = ""  # until the rollout widens its scope
    lasting: str = ""  # exclusions, and guests that bounced or failed to migrate


@dataclass(frozen=True)
class Notes:
    """Entries by key. Those written by a later release pass through untouched."""

    entries: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def get(self, kind: type[EntryT]) -> EntryT | None:
        stored = self.entries.get(kind.KEY)
        if stored is None:
            return None
        return kind(**{f.name: stored[f.name] for f in fields(kind) if f.name in stored})

    def put(self, entry: Entry) -> Notes:
        return Notes({**self.entries, entry.KEY: asdict(entry)})

    def drop(self, kind: type[Entry]) -> Notes:
        return Notes({key: value for key, value in self.entries.items() if key != kind.KEY})


def read_notes(description: str) -> Notes:
    block = _BLOCK.search(description)
    if block is None:
        if BEGIN in description or END in description:
            raise _damaged("one of its two marker lines is missing or altered")
        return Notes()
    entries = {}
    for line in filter(None, map(str.strip, block[1].splitlines())):
        match = _LINE.fullmatch(line)
        if match is None:
            raise _damaged(f"the line {line!r} is not ours")
        try:
            entries[match[1]] = json.loads(match[2])
        except ValueError:
            raise _damaged(f"the line {line!r} is incomplete") from None
    return Notes(entries)


def write_notes(description: str, notes: Notes) -> str:
    """Return the description with this block, or with none if there is nothing to say."""
    lines = [f"- {key}: `{json.dumps(value)}`" for key, value in sorted(notes.entries.items())]
    block = "\n".join([BEGIN, *lines, END, ""]) if lines else ""
    present = _BLOCK.search(description)
    if present:
        return description[: present.start()] + block + description[present.end() :]
    # In front of text that lacks a final newline, so that removing the block restores every byte.
    return description + block if description.endswith("\n") else block + description


def _damaged(cause: str) -> DamagedNotesError:
    return DamagedNotesError(
        f"The evenkeel.pve block in Datacenter > Notes is damaged: {cause}. Repair it, or delete"
        " the block with both marker lines; that forgets any pause, window, pins or emergency stop."
    )


@dataclass(frozen=True)
class Window(Claim):
    """HA was armed and we disarmed it."""

    KEY = "window"
    resource_mode: str = ""
    running: Mapping[str, str] = field(default_factory=dict)  # node: its HA guests, as id ranges


@dataclass(frozen=True)
class NodeWork(Claim):
    """A run that takes nodes out of service, and what it owes the one that it has in hand."""

    KEY = "node-work"
    node: str = ""
    residents: str = ""  # the guests that ran there, as id ranges
    shut_down: str = ""  # by us, so we start them again
    migrated: str = ""  # by us, so HA will not bring them back
    left: str = ""  # running there, in a drill that does no work on the node
    maintenance: bool = False  # we asked HA for maintenance mode
    noout: bool = False  # it was not set, and we set it
    emptied: int = 0  # on the node's clock; from then on the work may have changed the node
    reboot_ordered: int = 0  # likewise; 0 again once the new boot is seen
    returning: bool = False  # its return to service has begun
    may_shut_down: str = ""  # on any node: the guests that the run's first plan named
    may_restart: str = ""  # likewise: containers that move
    may_start: str = ""  # likewise: stopped guests that a boot starts

    def released(self) -> NodeWork:
        return replace(
            NodeWork(self.owner, self.run, self.since, self.ended),
            may_shut_down=self.may_shut_down,
            may_restart=self.may_restart,
            may_start=self.may_start,
        )


def maintenance_command(action: str, node: str) -> str:
    return f"ha-manager crm-command node-maintenance {action} {node}"


def is_lock_rule(name: str) -> bool:
    return name == LOCK_RULE or name.startswith(STOP_RULE)
