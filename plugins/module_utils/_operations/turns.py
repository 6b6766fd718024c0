"""Datacenter options have no digest, so forks on this machine take turns at writing them."""

from __future__ import annotations

import fcntl
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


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
