"""What one run of a module has: its connection, its voice, and a record of what it did."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from ..._api.client import Client
from ..._api.cluster_clock import ClusterClock
from ..._api.privileges import WRITING, Privileges
from ..._api.settings import read_settings
from ..._policy.published import encode, loadable
from ..._policy.writes import OptionsWrite, Write
from .memory import RunMemory

Params = Mapping[str, Any]


class Session:
    def __init__(
        self,
        params: Params,
        check_mode: bool,
        say: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        self.params = params
        self.check_mode = check_mode
        self.say = say
        self.warn = warn
        self.changed = False
        self.writes: list[Write] = []  # done; in check mode, planned
        self.kept: dict[str, Any] = {}
        self.clock = ClusterClock()
        self.renew_claim: Callable[[], None] | None = None  # waits and writes call it

    @cached_property
    def client(self) -> Client:
        return Client(read_settings(self.params), self.say)

    @property
    def connected(self) -> bool:
        return "client" in vars(self)

    @cached_property
    def privileges(self) -> Privileges:
        return Privileges(self.client)

    @cached_property
    def memory(self) -> RunMemory:
        return RunMemory(",".join(sorted(map(str, self.client.settings.endpoints))))

    def require(self, *needs: str) -> None:
        """Fail, naming every privilege that is missing. Check mode needs none to write."""
        self.privileges.require(n for n in needs if not (self.check_mode and n in WRITING))

    def keep(self, **values: Any) -> None:
        """Add keys to the result, whether or not the module then fails."""
        self.kept.update(values)

    def publish(self, **values: object) -> None:
        """For `set_stats`, and for `read_published` in a later job."""
        self._publish(values, encode)

    def publish_for_users(self, **values: object) -> None:
        """For `set_stats`, and for people and their playbooks, who take no marks off."""
        self._publish(values, loadable)

    def _publish(self, values: Params, protect: Callable[[Params], Params]) -> None:
        """A fleet shares one set of stats, so each cluster files its own apart."""
        label = self.params.get("cluster_label")
        keyed = {name: {label: value} if label else value for name, value in values.items()}
        self.keep(published={**self.kept.get("published", {}), **protect(keyed)})

    def silent_check(self) -> Session:
        """The same connection, in check mode and without a voice."""
        twin = Session(self.params, True, lambda _text: None, lambda _text: None)
        twin.client, twin.privileges = self.client, self.privileges
        twin.clock = self.clock
        return twin

    def record(self, write: Write) -> None:
        """Saying that a run is at work is no change to the cluster."""
        if not (isinstance(write, OptionsWrite) and write.is_only_a_claim):
            self.writes.append(write)
            self.changed = True

    def close(self) -> None:
        if self.connected:
            self.client.close()
