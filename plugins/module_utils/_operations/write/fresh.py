"""A plan is made from the guest list, which lags. So each guest is asked before its own write."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..._api.client import ApiError, Client
from ..._api.guests import read_live_guest
from ..._model.cluster import Guest
from ..._model.errors import EvenkeelError
from ..._model.power import present_state
from ..._policy.writes import ResourceWrite, Write


class StaleFactError(EvenkeelError):
    """A guest is not as the plan assumed, so the plan has to be made again."""


def guests_assumed(writes: Iterable[Write]) -> list[str]:
    return [write.name for write in writes if _assumed(write)]


def with_blind_removals(writes: Iterable[Write]) -> list[Write]:
    return [
        replace(one, assumes=None) if isinstance(one, ResourceWrite) and not one.after else one
        for one in writes
    ]


def confirm_guest(client: Client, write: Write) -> None:
    """To be called just before the write is sent."""
    assumed = _assumed(write)
    if assumed is None or assumed.status == "unknown":
        return
    try:
        live = read_live_guest(client, assumed)
    except ApiError as error:
        raise StaleFactError(f"The state of {assumed.label} cannot be read. {error}") from error
    # The name counts too: selectors choose by it, and it is as old as the state.
    if (present_state(live), live.name) != (present_state(assumed), assumed.name):
        raise StaleFactError(f"{live.label} keeps changing. It is now {live.status}.")


def _assumed(write: Write) -> Guest | None:
    return write.assumes if isinstance(write, ResourceWrite) else None
