"""Logins and privileges."""

from __future__ import annotations

import secrets
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from ..cluster.records import ROOT
from ..cluster.world import Machine, Refusal, World

TOKEN_ID = "lab"
PRIVILEGES = (
    *("Sys.Audit", "Sys.Console", "Sys.Modify", "Sys.PowerMgmt", "Sys.Syslog"),
    *("VM.Audit", "VM.Migrate", "VM.PowerMgmt", "VM.Snapshot.Rollback"),
    *("Datastore.Audit", "Mapping.Audit", "Pool.Audit", "SDN.Audit"),
)
_AUDIT = [name for name in PRIVILEGES if name.endswith(".Audit")]
_TICKET_SECONDS = 7200


@dataclass(frozen=True)
class Identity:
    name: str
    grants: Mapping[str, frozenset[str]]  # by path; each reaches everything below it

    def privileges(self, path: str) -> set[str]:
        above = (at for at in self.grants if at == "/" or f"{path}/".startswith(f"{at}/"))
        return {privilege for at in above for privilege in self.grants[at]}

    def may(self, privilege: str, path: str = "/") -> bool:
        return privilege in self.grants.get("/", ()) or privilege in self.privileges(path)

    def may_on_guest(self, privilege: str, guest: Machine) -> bool:
        paths = f"/vms/{guest.spec.vmid}", f"/pool/{guest.spec.pool}"
        return self.may(privilege, paths[0]) or self.may(privilege, paths[1])


NOBODY = Identity("", {})


class Access:
    """One user, whose tokens share a secret and differ in what they may do."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.secret, self.password = str(uuid.uuid4()), secrets.token_hex(12)
        self._user = Identity(ROOT, {"/": frozenset(PRIVILEGES)})
        self._tokens: dict[str, Identity] = {}
        self.tickets: dict[str, tuple[int, str]] = {}  # when issued, and its CSRF token
        self.add_token(PRIVILEGES, TOKEN_ID)
        self.add_token((), "none")
        self.add_token(_AUDIT, "audit")
        self.add_token([*_AUDIT, "Sys.Console"], "console")

    def add_token(self, privileges: Iterable[str], token_id: str | None = None) -> str:
        """Each privilege is a name, or `name@path`."""
        grants: dict[str, frozenset[str]] = {}
        for privilege in privileges:
            name, _mark, path = privilege.partition("@")
            grants[path or "/"] = grants.get(path or "/", frozenset()) | {name}
        token_id = token_id or f"token{len(self._tokens)}"
        self._tokens[f"{ROOT}!{token_id}={self.secret}"] = Identity(f"{ROOT}!{token_id}", grants)
        return token_id

    def log_in(self, user: str, password: str) -> dict[str, str]:
        if user != ROOT or not (password == self.password or self._valid(password)):
            raise Refusal("authentication failure", 401)
        now = self._world.now
        ticket, csrf = f"PVE:{ROOT}:{now:08X}::{secrets.token_hex(24)}", secrets.token_hex(16)
        self.tickets[ticket] = now, csrf
        return {"username": ROOT, "ticket": ticket, "CSRFPreventionToken": csrf}

    def identify(self, method: str, headers: Mapping[str, str]) -> Identity:
        """Header names are in lower case."""
        scheme, _mark, token = headers.get("authorization", "").partition("=")
        if scheme == "PVEAPIToken" and token in self._tokens:
            return self._tokens[token]
        cookies = (item.strip().partition("=") for item in headers.get("cookie", "").split(";"))
        ticket = unquote(next((v for key, _mark, v in cookies if key == "PVEAuthCookie"), ""))
        if self._valid(ticket) and (
            method == "GET" or headers.get("csrfpreventiontoken") == self.tickets[ticket][1]
        ):
            return self._user
        raise Refusal("Authentication failed!", 401)

    def _valid(self, ticket: str) -> bool:
        issued = self.tickets.get(ticket)
        return issued is not None and self._world.now - issued[0] < _TICKET_SECONDS
