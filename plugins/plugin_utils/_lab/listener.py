"""A port on 127.0.0.1 that can refuse connections for a while."""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from .certificates import ADDRESS


class Listener:
    def __init__(self, serve: Callable[[socket.socket], object]) -> None:
        self._serve = serve
        self._socket = _bound(0)
        self.port: int = self._socket.getsockname()[1]
        self._open = False

    def set_open(self, wanted: bool) -> None:
        if wanted == self._open:
            return
        self._open = wanted
        if wanted:
            self._socket.listen(128)
            threading.Thread(target=self._accept, args=[self._socket], daemon=True).start()
        else:
            # A socket that is bound and does not listen refuses, and keeps the port ours.
            self.close()
            self._socket = _bound(self.port)

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _accept(self, listening: socket.socket) -> None:
        while True:
            try:
                connection = listening.accept()[0]
            except ConnectionAbortedError:
                continue
            except OSError:
                return
            threading.Thread(target=self._converse, args=[connection], daemon=True).start()

    def _converse(self, connection: socket.socket) -> None:
        with suppress(OSError), connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self._serve(connection)


def _bound(port: int) -> socket.socket:
    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    bound.bind((ADDRESS, port))
    return bound
