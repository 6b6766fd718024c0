"""The notes of maintenance under way. Each is written before the change that it describes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .notes import Entry

RECOVER = "ansible-playbook evenkeel.pve.recover"
ARM = "ansible-playbook evenkeel.pve.arm"


@dataclass(frozen=True)
class Claim(Entry):
    owner: str = ""  # the role or playbook
    run: str = ""  # empty: meant to outlast the run that made it
    since: int = 0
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
    shut_down: str = ""  # by us, so we start them again
    migrated: str = ""  # by us, so HA will not bring them back
    left: str = ""  # running there, in a drill that does no work on the node
    maintenance: bool = False  # we asked HA for maintenance mode
    noout: bool = False  # it was not set, and we set it
    emptied: int = 0  # on the node's clock; from then on the work may have changed the node
    reboot_ordered: int = 0  # likewise; 0 again once the new boot is seen
    returning: bool = False  # its return to service has begun

    def released(self) -> NodeWork:
        return NodeWork(self.owner, self.run, self.since, self.ended)


def maintenance_command(action: str, node: str) -> str:
    return f"ha-manager crm-command node-maintenance {action} {node}"
