"""What a play's tasks returned for one cluster, and the summary that is made of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Result = Mapping[str, Any]
HIDDEN = "no_log"  # in place of the plugin, for a call whose result must not be seen


@dataclass(frozen=True)
class Call:
    plugin: str
    step: str  # of a module that a role calls several times
    result: Result

    @property
    def failed(self) -> bool:
        return bool(self.result.get("failed"))


@dataclass(frozen=True)
class Run:
    calls: Sequence[Call]
    failed_hosts: Sequence[str] = ()
    check_mode: bool = False

    @property
    def failed(self) -> bool:
        return bool(self.failed_hosts)

    def results(self, plugin: str, step: str | None = None) -> list[Result]:
        """Of the calls that succeeded."""
        calls = (call for call in self.calls if call.plugin == plugin and not call.failed)
        return [call.result for call in calls if step in (None, call.step)]

    def last(self, plugin: str, step: str | None = None) -> Result:
        """Empty if no call succeeded."""
        return next(reversed(self.results(plugin, step)), {})

    def value(self, key: str, plugin: str | None = None) -> Any:
        """The latest, also from a call that failed; None if no result has it."""
        calls = (call for call in reversed(self.calls) if plugin in (None, call.plugin))
        return next((call.result[key] for call in calls if call.result.get(key)), None)


@dataclass(frozen=True)
class Summary:
    happened: Sequence[str] = ()
    next: str = ""
    tells_failure: bool = False  # the modules succeeded, and the playbook fails on what they found


def command(playbook: str) -> str:
    return f"`ansible-playbook evenkeel.pve.{playbook}`"
