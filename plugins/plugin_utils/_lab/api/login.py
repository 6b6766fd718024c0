"""The endpoints under /access."""

from __future__ import annotations

from ....module_utils._model.cluster import Row
from .parameters import FLAG, TEXT, required
from .routing import Call, Route

_ROOTS = ("/", "/access", "/nodes", "/pool", "/sdn", "/storage", "/vms", "/mapping")


def _ticket(call: Call) -> Row:
    user, realm = call.params["username"], call.params.get("realm")
    name = f"{user}@{realm}" if realm and "@" not in user else user
    login = call.lab.access.log_in(name, call.params["password"])
    return {**login, "clustername": call.world.origin.name}


def _permissions(call: Call) -> Row:
    if path := call.params.get("path"):
        return {path: dict.fromkeys(sorted(call.who.privileges(path)), 1)}
    paths = [*_ROOTS, *call.who.grants]
    return {at: dict.fromkeys(sorted(held), 1) for at in paths if (held := call.who.privileges(at))}


_LOGIN = {
    **dict.fromkeys(("username", "password"), required(TEXT)),
    **dict.fromkeys(("realm", "otp", "path", "privs", "tfa-challenge"), TEXT),
    "new-format": FLAG,
}
ROUTES = [
    Route("POST /access/ticket", _ticket, params=_LOGIN, public=True),
    Route("GET /access/permissions", _permissions, params={"path": TEXT, "userid": TEXT}),
]
