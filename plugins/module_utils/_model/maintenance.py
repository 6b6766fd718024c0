"""The notes of maintenance under way. Each is written before the change that it describes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .notes import Entry

RECOVER = "ansible-playbook evenkeel.pve.recover"
ARM = "ansible-playbook evenkeel.pve.arm"


@dataclass(frozen=True)
class Claim(Entry):
    owner: str = ""  # the role or playbook
    run: str = ""  # empty: meant to outlast the run that made it
    since: int = 0  # the run's last sign of life
    ended: bool = False  # the run gave up and said so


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
    maintenance: bool = False  # we asked HA for maintenance mode
    noout: bool = False  # it was not set, and we set it
    shut_down: Mapping[str, str | None] = field(default_factory=dict)  # sid: its stored HA state
    migrated: Sequence[str] = ()  # by us, so HA will not bring them back
    new_boot_after: int = 0  # a boot later than this is a new one
    rebooting: bool = False


def maintenance_command(action: str, node: str) -> str:
    return f"ha-manager crm-command node-maintenance {action} {node}"
