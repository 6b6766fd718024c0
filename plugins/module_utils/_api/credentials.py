"""Who we are, from the four fields into which people paste a token or a login."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._model.errors import InputError

_HEADER = re.compile(r"^(Authorization:\s*)?PVEAPIToken[= ]", re.IGNORECASE)
_TOKEN_NAME = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)
_USER = re.compile(r"[^\s:/!]+@[A-Za-z][\w.-]*")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_EXAMPLE = "such as ops@pve!evenkeel"


@dataclass(frozen=True)
class Token:
    user: str
    name: str
    secret: str = field(repr=False)

    def __str__(self) -> str:
        return f"{self.user}!{self.name}"


@dataclass(frozen=True)
class Password:
    user: str
    password: str = field(repr=False)
    otp: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return self.user


Credentials = Token | Password


def read_credentials(params: Mapping[str, Any]) -> Credentials:
    """A token wins over a password. No message repeats a field: it may hold a misplaced secret."""
    user, token_id, secret = (
        _text(params, key) for key in ("api_user", "api_token_id", "api_token_secret")
    )
    if token_id or secret or "!" in user:
        return _token(user, token_id, secret)
    if not params.get("api_password"):
        raise InputError(
            "No credentials are given. Set api_token_id and api_token_secret (PROXMOX_TOKEN_ID,"
            " PROXMOX_TOKEN_SECRET), or api_user and api_password (PROXMOX_USER, PROXMOX_PASSWORD)."
        )
    password = str(params["api_password"]).rstrip("\r\n")
    return Password(_user([user]), password, _text(params, "api_otp").replace(" ", "") or None)


def secrets_in(params: Mapping[str, Any]) -> set[str]:
    """Whatever must be masked in output, also where it was pasted into the wrong field."""
    found = {_text(params, key) for key in ("api_password", "api_token_secret")}
    for key in ("api_user", "api_token_id", "api_token_secret"):
        text = _text(params, key)
        found |= {_split_secret(text)[1], *_UUID.findall(text)}
    found.update(re.findall(r":([^/\s]+)@", _text(params, "api_host")))
    return found - {""}


def _token(user: str, token_id: str, secret: str) -> Token:
    # Each field may hold more than its own part, up to the whole of user@realm!name=secret.
    user, secret_in_user = _split_secret(user)
    token_id, secret_in_id = _split_secret(token_id)
    id_in_secret, secret = _split_secret(secret) if "!" in secret else ("", secret)
    ids = [user if "!" in user else f"{user}!", token_id, id_in_secret]
    if any(text.count("!") > 1 for text in ids):
        raise InputError(f"The token id has more than one '!'. Write it once, {_EXAMPLE}.")
    users, names = zip(*(text.rpartition("!")[::2] for text in ids), strict=True)
    name = _agreed("token names", list(names))
    if not _TOKEN_NAME.fullmatch(name) or _UUID.fullmatch(name):
        raise InputError(
            f"api_token_id (PROXMOX_TOKEN_ID) is missing or is not a token's id, {_EXAMPLE}."
            " The long random value belongs in api_token_secret."
        )
    secret = _agreed("token secrets", [secret, secret_in_id, secret_in_user])
    if not re.fullmatch(r"[!-~]+", secret):
        raise InputError(
            "api_token_secret (PROXMOX_TOKEN_SECRET) is missing or has stray characters."
            " It is the value that Proxmox showed once, when the token was made."
        )
    return Token(_user(list(users)), name, secret)


def _user(given: list[str]) -> str:
    user = _agreed("users", given)
    if not _USER.fullmatch(user):
        raise InputError(
            "The user is missing or lacks its realm. Set api_user (PROXMOX_USER) to one such as"
            f" ops@pve or root@pam, or give a token's whole id, {_EXAMPLE}."
        )
    return user


def _agreed(what: str, given: list[str]) -> str:
    values = sorted(set(given) - {""})
    if len(values) > 1:
        named = f" ({' and '.join(values)})" if all(map(_USER.fullmatch, values)) else ""
        raise InputError(
            f"api_user, api_token_id and api_token_secret hold different {what}{named}."
            " Correct one, or leave it out; the PROXMOX_* variables count too."
        )
    return values[0] if values else ""


def _split_secret(text: str) -> tuple[str, str]:
    """Proxmox VE puts `=` before the secret, and Backup Server `:`."""
    identity, *secret = re.split(r"[=:]", _HEADER.sub("", text), maxsplit=1)
    return identity.strip(), "".join(secret).strip()


def _text(params: Mapping[str, Any], key: str) -> str:
    return str(params.get(key) or "").strip()
