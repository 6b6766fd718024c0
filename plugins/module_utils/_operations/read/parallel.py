"""Many small reads, a few at a time. What Proxmox refuses stays unknown, with the reason."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ..._api.client import ApiError, Client
from ..._api.settings import MAX_CONNECTIONS
from ..._model.phrases import listing
from ..module.session import Session

PROGRESS_SECONDS = 5

T = TypeVar("T")


class Gathering:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.unread: dict[str, str] = {}

    def allowed(self, what: str, need: str) -> bool:
        """Without the privilege Proxmox would answer with a shorter list, and no error."""
        missing = self.session.privileges.missing([need])
        if missing:
            self.unread[what] = f"needs {listing(missing)}"
        return not missing

    def one(self, what: str, read: Callable[[Client], T]) -> T | None:
        try:
            return read(self.session.client)
        except ApiError as error:
            self.unread[what] = error.message
            return None

    def each(
        self, what: str, names: Iterable[str], read: Callable[[Client, str], T]
    ) -> dict[str, T]:
        """The answers by name, without those that were refused."""
        client, wanted = self.session.client, list(names)
        answers: dict[str, T] = {}
        refusals: dict[str, str] = {}
        last_said = time.monotonic()
        pool = ThreadPoolExecutor(MAX_CONNECTIONS)
        try:
            futures = {name: pool.submit(read, client, name) for name in wanted}
            for done, (name, future) in enumerate(futures.items(), 1):
                try:
                    answers[name] = future.result()
                except ApiError as error:
                    refusals[name] = error.message
                if time.monotonic() - last_said >= PROGRESS_SECONDS:
                    last_said = time.monotonic()
                    self.session.say(f"Reading {what}: {done} of {len(wanted)}")
        finally:
            pool.shutdown(cancel_futures=True)
        self.unread.pop(what, None)
        if refusals:
            self.unread[what] = f"{listing(refusals)}: {next(iter(refusals.values()))}"
        return answers
