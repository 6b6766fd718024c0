"""Requests that fail over between hosts, and are repeated when that is safe."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .errors import ApiError, RequestError, UnreachableError
from .login import Login
from .retry import Backoff
from .settings import Settings

if TYPE_CHECKING:
    from .transport import Transport

__all__ = ["ApiError", "Client", "UnreachableError"]

# A wrong address, or a node that is down, should be reported soon and not at the deadline.
BRIEF_RETRY_SECONDS = 2


class Client:
    """Safe to share between threads."""

    def __init__(self, settings: Settings, say: Callable[[str], None]) -> None:
        self.settings = settings
        self._say = say
        self._login = Login(settings.credentials)
        self._lock = threading.Lock()
        self._transports: dict[int, Transport] = {}
        self._current = 0
        self._answered: set[int] = set()
        self._patient = True

    def get(self, *segments: object, **params: object) -> Any:
        return self._retrying("GET", segments, params, repeatable=True)["data"]

    def get_with_siblings(self, *segments: object) -> Any:
        """The whole reply, with what stands beside `data`."""
        return self._retrying("GET", segments, {}, repeatable=True)

    def post(self, *segments: object, **params: object) -> Any:
        """Like put and delete, never repeated if it may have taken effect: see `uncertain`."""
        return self._retrying("POST", segments, params)["data"]

    def put(self, *segments: object, **params: object) -> Any:
        return self._retrying("PUT", segments, params)["data"]

    def delete(self, *segments: object, **params: object) -> Any:
        return self._retrying("DELETE", segments, params)["data"]

    def post_repeatable(self, *segments: object, **params: object) -> Any:
        """For a command that does no harm when it arrives twice."""
        return self._retrying("POST", segments, params, repeatable=True)["data"]

    @contextmanager
    def single_attempts(self) -> Iterator[None]:
        """For a caller with a deadline of its own: each host is tried once."""
        before, self._patient = self._patient, False
        try:
            yield
        finally:
            self._patient = before

    def prefer_next_host(self) -> None:
        self._leave(self._current)

    def close(self) -> None:
        for transport in self._transports.values():
            transport.close()

    def _retrying(
        self,
        method: str,
        segments: Sequence[object],
        params: Mapping[str, object],
        repeatable: bool = False,
    ) -> Any:
        seconds = self.settings.retry_timeout if self._patient else 0
        whole, brief = Backoff(seconds), Backoff(min(seconds, BRIEF_RETRY_SECONDS))
        while True:
            try:
                return self._on_any_host(method, segments, params, repeatable)
            except RequestError as error:
                if not error.transient or (error.uncertain and not repeatable):
                    raise
                if isinstance(error, ApiError):
                    hopeless = method == "GET" and segments[0] == "nodes"
                else:
                    hopeless = not self._answered
                if not (brief if hopeless else whole).pause():
                    raise

    def _on_any_host(
        self,
        method: str,
        segments: Sequence[object],
        params: Mapping[str, object],
        repeatable: bool,
    ) -> Any:
        hosts, first = len(self.settings.endpoints), self._current
        failures: list[UnreachableError] = []
        for host in (number % hosts for number in range(first, first + hosts)):
            try:
                data = self._authenticated(self._transport(host), method, segments, params)
            except UnreachableError as error:
                failures.append(error)
                self._leave(host)
                if error.uncertain and not repeatable:
                    break
            except ApiError as error:
                # A reverse proxy answers so for a node that is down.
                if error.status in (502, 503, 504):
                    self._leave(host)
                raise
            else:
                self._note_answer(host)
                return data
        raise UnreachableError(
            f"Cannot reach the Proxmox API. {'. '.join(map(str, failures))}.",
            uncertain=any(failure.uncertain for failure in failures),
            transient=any(failure.transient for failure in failures),
        )

    def _authenticated(
        self,
        transport: Transport,
        method: str,
        segments: Sequence[object],
        params: Mapping[str, object],
    ) -> Any:
        def post_ticket(fields: Mapping[str, object]) -> Any:
            return transport.send("POST", ("access", "ticket"), fields)["data"]

        for last_try in (False, True):
            logged_in = False
            try:
                transport.identify(self._login.headers(post_ticket))
                logged_in = True
                return transport.send(method, segments, params)
            except RequestError as error:
                error.uncertain &= logged_in
                if not isinstance(error, ApiError) or error.status != 401:
                    raise
                if last_try or not logged_in or not self._login.forget_ticket():
                    break
        raise self._login.refusal()

    def _transport(self, host: int) -> Transport:
        # Imported here, so that a module working on a saved snapshot needs no HTTP library.
        from .transport import Transport

        with self._lock:
            if host not in self._transports:
                self._transports[host] = Transport(self.settings.endpoints[host], self.settings)
            return self._transports[host]

    def _note_answer(self, host: int) -> None:
        """Said once for each host: without quorum, every look of a wait goes round them all."""
        with self._lock:
            is_news = host > 0 and host not in self._answered
            self._answered.add(host)
        if is_news:
            self._say(f"Failing over to {self.settings.endpoints[host]}.")

    def _leave(self, host: int) -> None:
        with self._lock:
            if self._current == host:
                self._current = (host + 1) % len(self.settings.endpoints)
