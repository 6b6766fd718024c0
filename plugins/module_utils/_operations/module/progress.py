"""The module's end of the progress file that the `api` action plugin reads and locks."""

from __future__ import annotations

import fcntl
import os
import threading
from pathlib import Path

from .environment import PROGRESS_VARIABLE


class Controller:
    """Shows lines while the module runs; where it cannot, keeps them for the result."""

    def __init__(self) -> None:
        path = os.environ.get(PROGRESS_VARIABLE)
        self._path = Path(path) if path else None
        self.unshown: list[str] = []

    def say(self, text: str) -> None:
        if self._path is None:
            self.unshown.append(text)
            return
        try:
            with self._path.open("a", encoding="utf-8", errors="replace") as progress:
                progress.write(text + "\n")
        except OSError:  # a full disk must not stop the work
            self.unshown.append(text)

    def end_when_cancelled(self) -> None:
        """Ansible leaves a module running after a kill. Ours must not go on writing, unseen."""
        if self._path is not None:
            threading.Thread(target=_exit_once_unlocked, args=[self._path], daemon=True).start()


def _exit_once_unlocked(path: Path) -> None:
    try:
        with path.open("rb") as progress:
            fcntl.flock(progress, fcntl.LOCK_SH)
    finally:
        os._exit(1)
