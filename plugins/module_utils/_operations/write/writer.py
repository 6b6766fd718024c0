"""Make one write: once, and only over what the plan saw."""

from __future__ import annotations

import fcntl
import os
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..._api import config
from ..._api.client import ApiError, Client
from ..._api.errors import RequestError
from ..._api.retry import Backoff
from ..._model.config import Crs
from ..._model.errors import EvenkeelError
from ..._model.notes import Notes, write_notes
from ..._policy.writes import OptionsWrite, ResourceWrite, Write
from ..module.session import Session
from .fresh import confirm_guest


class ConflictError(EvenkeelError):
    """Somebody else changed the object since the plan was made."""

    def __init__(self, write: Write) -> None:
        what = "crs or our notes" if write.kind == "options" else f"the {write.kind} {write.name}"
        super().__init__(f"Somebody else keeps changing {what}.")


@dataclass(frozen=True)
class _Found:
    """What is stored now, and how to write over exactly that."""

    as_planned: bool
    as_wanted: bool
    send: Callable[[], None]


class Writer:
    def __init__(self, session: Session, write: Write) -> None:
        self._session = session
        self._client = session.client
        self._write = write
        self.in_doubt = False  # a request went out, and whether it took effect is not known

    def perform(self) -> None:
        """Record the write in the session as soon as it is known to stand."""
        with self._client.single_attempts():
            if not isinstance(self._write, OptionsWrite):
                self._until_deadline(self._attempt)
                return
            with turn_at(str(self._client.settings.endpoints[0])):
                self._until_deadline(self._attempt)
                self._until_deadline(self._confirm)

    def _until_deadline(self, step: Callable[[bool], None]) -> None:
        backoff = Backoff(self._client.settings.retry_timeout)
        is_repeat = False
        while True:
            try:
                return step(is_repeat)
            except RequestError as error:
                stale = isinstance(error, ApiError) and error.stale_digest
                if not ((error.transient or stale) and backoff.pause()):
                    raise
            is_repeat = True

    def _attempt(self, is_repeat: bool) -> None:
        # Proxmox itself refuses to create what exists, so a first attempt need not look.
        found = self._find(look=is_repeat or self._write.action != "create")
        if not (self.in_doubt and found.as_wanted):
            if not found.as_planned:
                raise ConflictError(self._write)
            confirm_guest(self._client, self._write)
            self._send(found)
        self.in_doubt = False
        self._session.record(self._write)

    def _send(self, found: _Found) -> None:
        try:
            found.send()
        except RequestError as error:
            self.in_doubt |= error.uncertain
            if error.transient or not isinstance(error, ApiError) or error.stale_digest:
                raise
            # "Already defined" or "does not exist": by another's doing, or by our own late request.
            now = self._find(look=True)
            if now.as_planned:
                raise
            if not (self.in_doubt and now.as_wanted):
                raise ConflictError(self._write) from None

    def _confirm(self, _is_repeat: bool) -> None:
        if not self._find(look=True).as_wanted:
            raise ConflictError(self._write)

    def _find(self, look: bool) -> _Found:
        client, write = self._client, self._write
        if isinstance(write, OptionsWrite):
            return _find_options(client, write)
        if isinstance(write, ResourceWrite):
            resource, digest = config.read_resource(client, write.name) if look else (None, None)
            send = partial(config.write_resource, client, write.name, resource, write.after, digest)
            return _Found(resource == write.before, resource == write.after, send)
        rule, digest = config.read_rule(client, write.name) if look else (None, None)
        send = partial(config.write_rule, client, write.name, rule, write.after, digest)
        return _Found(rule == write.before, rule == write.after, send)


def _find_options(client: Client, write: OptionsWrite) -> _Found:
    present = config.read_options(client)

    def holds(crs: Crs, notes: Notes) -> bool:
        return present.crs == crs and write_notes("", present.notes) == write_notes("", notes)

    return _Found(
        holds(write.crs_before, write.notes_before),
        holds(write.crs, write.notes),
        partial(config.write_options, client, present, write.crs, write.notes),
    )


@contextmanager
def turn_at(cluster: str) -> Iterator[None]:
    """One byte of one file for each cluster, so that no cluster waits for another."""
    path = Path(tempfile.gettempdir(), f"evenkeel-{os.getuid()}.lock")
    with ExitStack() as stack:
        # Without the lock we still read back, as we must for writers on other machines.
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            stack.callback(os.close, descriptor)
            if os.fstat(descriptor).st_uid == os.getuid():
                fcntl.lockf(descriptor, fcntl.LOCK_EX, 1, zlib.crc32(cluster.encode()) >> 1)
        yield
