"""The datacenter options as they count: with marked stops, and with this run's lost notes."""

from __future__ import annotations

from dataclasses import dataclass

from ..._api import config, lock_rules
from ..._api.errors import RequestError
from ..._api.lock_rules import LockRules
from ..._model.claims import PAUSING, claims_in
from ..._model.config import Crs
from ..._model.lost_notes import with_marked_stop
from ..._model.notes import DamagedNotesError, Notes, NotesFullError, Pause, Stop
from ..module.run_id import is_over, this_run
from ..module.session import Session
from .hidden_crs import confirm_no_crs


@dataclass(frozen=True)
class PresentOptions:
    session: Session
    stored: config.Options
    rules: LockRules
    notes: Notes

    @classmethod
    def of(cls, session: Session, stored: config.Options, rules: LockRules) -> PresentOptions:
        marked = with_marked_stop(stored.notes, rules.stops.values())
        return cls(session, stored, rules, session.memory.with_own_notes(stored.crs, marked))

    def write(self, crs: Crs, notes: Notes) -> None:
        client, memory = self.session.client, self.session.memory
        differs = (crs, notes) != (self.stored.crs, self.stored.notes)
        if differs and not self.stored.crs.stored:
            confirm_no_crs(self.session)
        if notes.get(Stop) is None:
            self._delete_marks()
        earlier = memory.notes
        memory.keep_notes(notes)
        try:
            if differs:
                config.write_options(client, self.stored, crs, notes)
        except (RequestError, NotesFullError) as error:
            if not (isinstance(error, RequestError) and error.uncertain):
                memory.keep_notes(earlier)
            raise
        memory.notes_vanished = False

    def forget_marks(self) -> None:
        """A run that has paused the balancer would resume it, should the stop's note be lost."""
        if not any(one.kind in PAUSING and not is_over(one) for one in claims_in(self.notes)):
            self._delete_marks()

    def _delete_marks(self) -> None:
        for name in self.rules.stops:
            lock_rules.delete_rule(self.session.client, name)


def restore_options(session: Session, rules: LockRules, has_lock: bool) -> None:
    """Make a marked stop again, since a write may have crossed it, and put lost notes back."""
    try:
        present = PresentOptions.of(session, config.read_options(session.client), rules)
        crs = present.stored.crs
        present.write(crs.switched_off() if rules.stops else crs, present.notes)
    except (DamagedNotesError, NotesFullError):
        # The mark stays in place of the note.
        if rules.stops:
            switch_off(session)
        return
    # The owner of a pause that this run's stop has ended may be writing, and without the lock.
    own = any(stop.run == this_run() for stop in rules.stops.values())
    if has_lock and not (own and present.stored.notes.get(Pause)):
        present.forget_marks()


def switch_off(session: Session) -> Crs:
    """Waits for nobody, and leaves the description alone. Returns the crs as it was."""
    crs = config.read_crs(session.client)
    if crs.auto_rebalance and not session.check_mode:
        config.write_crs(session.client, crs.switched_off())
    return crs
