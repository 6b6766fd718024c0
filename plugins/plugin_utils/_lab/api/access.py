"""Logins and privileges."""

from __future__ import annotations

import secrets
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from urllib.parse import unquote

from ..cluster.records import ROOT
from ..cluster.world import Refusal, World
from .user_file import BUILT_IN, NO_ACCESS, Roles, UserFile

TOKEN_ID = "lab"
_TICKET_SECONDS = 7200
_ALL = dict.fromkeys(sorted(BUILT_IN["Administrator"]), 1)


class Identity:
    """A user or a token. It lasts until user.cfg changes."""

    def __init__(self, name: str, file: UserFile, pool_of: Callable[[str], str | None]) -> None:
        self.name, self._file, self._pool_of = name, file, pool_of
        user = name.partition("!")[0]
        # A token with privileges of its own has only those that its user has too.
        self._holders = {user, name if file.tokens.get(name) else user} - {ROOT}
        self._known: dict[tuple[str, str | None], Mapping[str, int]] = {}

    def privileges(self, path: str) -> Mapping[str, int]:
        """Each with 1 if it propagates."""
        pool = None
        if self._holders and path.startswith("/vms/"):
            pool = self._pool_of(path.removeprefix("/vms/"))
            path = path if path in self._file.acl else "/vms/any"
        if (path, pool) not in self._known:
            held = _ALL
            for holder in self._holders:
                own = self._granted(self._roles(holder, path, pool))
                held = {name: own[name] & held[name] for name in held if name in own}
            self._known[path, pool] = held
        return self._known[path, pool]

    def may(self, privilege: str, path: str = "/") -> bool:
        return not self._holders or privilege in self.privileges(path)

    def _roles(self, holder: str, path: str, pool: str | None) -> Roles:
        of_pool = self._file.roles_at(holder, f"/pool/{pool}") if pool else {}
        roles = {**dict.fromkeys(of_pool, 0), **self._file.roles_at(holder, path)}
        return {} if NO_ACCESS in roles else roles

    def _granted(self, roles: Roles) -> Mapping[str, int]:
        ranked = sorted(roles, key=roles.__getitem__)
        return {name: roles[role] for role in ranked for name in self._file.roles.get(role, ())}


NOBODY = Identity("", UserFile(), lambda _vmid: None)


class Access:
    """The tokens share a secret and differ in what they may do. Only root has a password."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.secret, self.password = str(uuid.uuid4()), secrets.token_hex(12)
        self.tickets: dict[str, tuple[int, str]] = {}  # when issued, and its CSRF token
        self.file = UserFile(tokens={f"{ROOT}!{TOKEN_ID}": False})
        self._identities: dict[str, Identity] = {}
        self.add_token((), "none")
        self.add_token(BUILT_IN["PVEAuditor"], "audit")
        self.add_token([*BUILT_IN["PVEAuditor"], "Sys.Console"], "console")

    def add_token(self, privileges: Iterable[str], token_id: str | None = None) -> str:
        """Each privilege is a name, or `name@path`, and holds below that path too."""
        token_id = token_id or f"token{len(self.file.tokens)}"
        token = f"{ROOT}!{token_id}"
        self.file.tokens[token] = True
        grants = [(name, path or "/") for name, _at, path in (p.partition("@") for p in privileges)]
        for path in {path for _name, path in grants}:
            for name, at in grants:
                if at == "/" or f"{path}/".startswith(f"{at}/"):
                    self.file.roles.setdefault(name, frozenset({name}))
                    self.file.grant(path, token, name)
        return token_id

    def adopt(self, file: UserFile) -> None:
        """The lab's own token stays, so that it can still be driven."""
        file.tokens[f"{ROOT}!{TOKEN_ID}"] = False
        self.file, self._identities = file, {}
        pools = {vmid: pool for pool, vmids in file.pools.items() for vmid in vmids}
        for guest in self._world.guests.values():
            guest.spec = replace(guest.spec, pool=pools.get(str(guest.spec.vmid)))

    def log_in(self, user: str, password: str) -> dict[str, str]:
        if user != ROOT or not (password == self.password or self._valid(password)):
            raise Refusal("authentication failure", 401)
        now = self._world.now
        ticket, csrf = f"PVE:{ROOT}:{now:08X}::{secrets.token_hex(24)}", secrets.token_hex(16)
        self.tickets[ticket] = now, csrf
        return {"username": ROOT, "ticket": ticket, "CSRFPreventionToken": csrf}

    def identify(self, method: str, headers: Mapping[str, str]) -> Identity:
        """Header names are in lower case."""
        scheme, _mark, login = headers.get("authorization", "").partition("=")
        token, _mark, secret = login.partition("=")
        if scheme == "PVEAPIToken" and token in self.file.tokens and secret == self.secret:
            return self._identity(token)
        cookies = (item.strip().partition("=") for item in headers.get("cookie", "").split(";"))
        ticket = unquote(next((v for key, _mark, v in cookies if key == "PVEAuthCookie"), ""))
        if self._valid(ticket) and (
            method == "GET" or headers.get("csrfpreventiontoken") == self.tickets[ticket][1]
        ):
            return self._identity(ROOT)
        raise Refusal("Authentication failed!", 401)

    def _identity(self, name: str) -> Identity:
        if name not in self._identities:
            self._identities[name] = Identity(name, self.file, self._pool_of)
        return self._identities[name]

    def _pool_of(self, vmid: str) -> str | None:
        guest = self._world.guest_by_id(vmid)
        return guest.spec.pool if guest else None

    def _valid(self, ticket: str) -> bool:
        issued = self.tickets.get(ticket)
        return issued is not None and self._world.now - issued[0] < _TICKET_SECONDS
