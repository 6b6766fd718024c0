"""A probe's address may hold a password or a token, which no message or file may show."""

from __future__ import annotations

import re

HIDDEN = "(not shown, since probes may hold passwords)"
_LIKE_ADDRESS = re.compile(r"://|^[^\s/:]+:\S*@|^[^\s?]+/[^\s?]*\?\w")
# A password that was not percent-encoded may hold any of / ? # @.
_LOGIN = re.compile(r"^[^/?#@:\[]*:(?![0-9]+(?:[/?#]|$))[^@]*@")


def without_secrets(text: str) -> str:
    """An address without its login, query and fragment. Other text stays as it is."""
    if not _LIKE_ADDRESS.search(text):
        return text
    scheme = re.match(r"(?:[^:?#@]*:/+)?", text)
    start = scheme.end() if scheme else 0
    address = re.split(r"[?#]", _LOGIN.sub("", text[start:]))[0]
    return text[:start] + address.rpartition("@")[2]
