"""The headers that say who we are. A ticket is good on every node of the cluster."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from .credentials import Credentials, Password, Token
from .errors import ApiError, LoginError

RENEW_SECONDS = 3600  # a ticket lasts two hours

PostTicket = Callable[[Mapping[str, object]], Any]


class Login:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._lock = threading.Lock()
        self._ticket: Mapping[str, str] | None = None
        self._issued = 0.0

    def headers(self, post: PostTicket) -> Mapping[str, str]:
        who = self._credentials
        if isinstance(who, Token):
            return {"Authorization": f"PVEAPIToken={who}={who.secret}"}
        with self._lock:
            if self._ticket is None or time.monotonic() - self._issued > RENEW_SECONDS:
                self._ticket = self._renewed(who, post) or self._log_in(who, post)
                self._issued = time.monotonic()
            return {
                "Cookie": f"PVEAuthCookie={quote(self._ticket['ticket'], safe=':@=+/')}",
                "CSRFPreventionToken": self._ticket["CSRFPreventionToken"],
            }

    def forget_ticket(self) -> bool:
        """Return whether logging in again could help."""
        with self._lock:
            self._ticket = None
        return isinstance(self._credentials, Password)

    def refusal(self) -> LoginError:
        who = self._credentials
        if isinstance(who, Token):
            return LoginError(
                f"Proxmox refused the token {who} (401). Check its id and secret, and that neither"
                " the token nor its user has expired or is disabled."
            )
        once = " A one-time code serves one task only, so use a token." if who.otp else ""
        return LoginError(
            f"Proxmox refused the login of {who} (401). Check the user, its realm and the"
            f" password.{once}"
        )

    def _renewed(self, who: Password, post: PostTicket) -> Any:
        """A live ticket buys a new one, and needs no second factor."""
        if self._ticket is not None:
            with suppress(ApiError):
                return post({"username": who.user, "password": self._ticket["ticket"]})
        return None

    def _log_in(self, who: Password, post: PostTicket) -> Any:
        ticket = post({"username": who.user, "password": who.password})
        if ticket and ticket.get("NeedTFA"):
            if not who.otp:
                raise LoginError(f"{who} needs a second factor. Set api_otp, or use a token.")
            answer = {"password": f"totp:{who.otp}", "tfa-challenge": ticket["ticket"]}
            ticket = post({"username": who.user, **answer})
        if not ticket:
            raise self.refusal()
        return ticket
