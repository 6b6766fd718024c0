"""Runs on one machine also take turns through a file, which works without the cluster's lock."""

from __future__ import annotations

import fcntl
import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path


class LocalTurn:
    """One byte of one file for each cluster, so that no cluster waits for another."""

    def __init__(self, cluster: str) -> None:
        self._byte = zlib.crc32(cluster.encode()) >> 1
        self._descriptor: int | None = None

    def take(self) -> bool:
        """False while another process has it. Where the file cannot be used, nobody has."""
        path = Path(tempfile.gettempdir(), f"evenkeel-{os.getuid()}.lock")
        with suppress(OSError):
            if self._descriptor is None:
                self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            if os.fstat(self._descriptor).st_uid == os.getuid():
                try:
                    fcntl.lockf(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, self._byte)
                except (BlockingIOError, PermissionError):
                    return False
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
