"""The controller's end of the progress file."""

from __future__ import annotations

import fcntl
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from ansible.utils.display import Display

POLL_SECONDS = 0.2


def show(prefix: str, texts: Iterable[str], color: str | None = None) -> None:
    for text in texts:
        for line in text.split("\n"):
            # Guest names and comments must not drive the terminal.
            printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
            Display().display(f"  {prefix}{printable}", color)


@contextmanager
def live_progress(prefix: str) -> Iterator[str]:
    """Yield a file whose lines are shown as they come. It is locked while the playbook lives."""
    with tempfile.NamedTemporaryFile(prefix="evenkeel-progress-") as progress:
        fcntl.flock(progress, fcntl.LOCK_EX)
        done = threading.Event()
        follower = threading.Thread(target=_follow, args=[progress, prefix, done], daemon=True)
        follower.start()
        try:
            yield progress.name
        finally:
            done.set()
            follower.join()


def _follow(progress: IO[bytes], prefix: str, done: threading.Event) -> None:
    playbook = os.getppid()
    partial = b""
    finished = False
    while not finished:
        finished = done.wait(POLL_SECONDS)
        if os.getppid() != playbook:
            # This worker has outlived a killed ansible-playbook; unlocking ends the module.
            fcntl.flock(progress, fcntl.LOCK_UN)
            return
        *lines, partial = (partial + progress.read()).split(b"\n")
        show(prefix, (line.decode(errors="replace") for line in lines))
