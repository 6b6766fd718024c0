"""Make one write: once, and only over what the plan saw."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..._api import config
from ..._api.client import ApiError
from ..._api.errors import RequestError
from ..._api.lock_rules import LockRules
from ..._api.retry import Backoff
from ..._model.claims import listed_claims, with_claims_of
from ..._model.config import Crs
from ..._model.errors import EvenkeelError
from ..._model.notes import Notes, write_notes
from ..._policy.writes import OptionsWrite, ResourceWrite, Write
from ..module.session import Session
from .fresh import confirm_guest
from .lock import LockLostError, confirm_lock, locked
from .options import PresentOptions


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
        if not isinstance(self._write, OptionsWrite):
            with self._client.single_attempts():
                self._until_deadline(self._attempt)
            return
        try:
            with locked(self._session), self._client.single_attempts():
                self._until_deadline(self._attempt)
                self._until_deadline(self._confirm)
        except LockLostError:
            raise ConflictError(self._write) from None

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
        found = self._find(look=is_repeat or self._write.action != "create", sending=True)
        if not (self.in_doubt and found.as_wanted):
            if not found.as_planned:
                raise ConflictError(self._write)
            confirm_guest(self._client, self._write)
            if self._session.renew_claim and not isinstance(self._write, OptionsWrite):
                self._session.renew_claim()  # the readings may have been slow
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
            now = self._find(look=True, sending=True)
            if now.as_planned:
                raise
            if not (self.in_doubt and now.as_wanted):
                raise ConflictError(self._write) from None

    def _confirm(self, _is_repeat: bool) -> None:
        if not self._find(look=True).as_wanted:
            raise ConflictError(self._write)

    def _find(self, look: bool, sending: bool = False) -> _Found:
        client, write = self._client, self._write
        if isinstance(write, OptionsWrite):
            return _find_options(self._session, write, sending)
        if isinstance(write, ResourceWrite):
            resource, digest = config.read_resource(client, write.name) if look else (None, None)
            send = partial(config.write_resource, client, write.name, resource, write.after, digest)
            return _Found(resource == write.before, resource == write.after, send)
        rule, digest = config.read_rule(client, write.name) if look else (None, None)
        send = partial(config.write_rule, client, write.name, rule, write.after, digest)
        return _Found(rule == write.before, rule == write.after, send)


def _find_options(session: Session, write: OptionsWrite, sending: bool) -> _Found:
    stored = config.read_options(session.client)
    # After the write, letting go of the lock looks for new marks.
    rules = confirm_lock(session) if sending else LockRules()
    present = PresentOptions.of(session, stored, rules)
    before, after = write.notes_before, write.notes
    if listed_claims(before) == listed_claims(after):
        # Claims come, go and are renewed while a long plan is carried out.
        before, after = (with_claims_of(notes, present.notes) for notes in (before, after))

    def holds(crs: Crs, notes: Notes, seen: Notes) -> bool:
        return stored.crs == crs and write_notes("", seen) == write_notes("", notes)

    return _Found(
        holds(write.crs_before, before, present.notes),
        holds(write.crs, after, stored.notes),
        partial(present.write, write.crs, after),
    )
