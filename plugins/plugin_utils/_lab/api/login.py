"""The endpoints under /access."""

from __future__ import annotations

from ....module_utils._model.cluster import Row
from .parameters import FLAG, TEXT, required
from .routing import Call, Route

_ROOTS = ("/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms")


def _ticket(call: Call) -> Row:
    user, realm = call.params["username"], call.params.get("realm")
    name = f"{user}@{realm}" if realm and "@" not in user else user
    login = call.lab.access.log_in(name, call.params["password"])
    return {**login, "clustername": call.world.origin.name}


def _permissions(call: Call) -> Row:
    if path := call.params.get("path"):
        return {path: call.who.privileges(path)}
    pooled = (f"/vms/{one.spec.vmid}" for one in call.world.guests.values() if one.spec.pool)
    paths = [*_ROOTS, *call.lab.access.file.acl, *pooled]
    return {at: held for at in paths if (held := call.who.privileges(at))}


_LOGIN = {
    **dict.fromkeys(("username", "password"), required(TEXT)),
    **dict.fromkeys(("realm", "otp", "path", "privs", "tfa-challenge"), TEXT),
    "new-format": FLAG,
}
ROUTES = [
    Route("POST /access/ticket", _ticket, params=_LOGIN, public=True),
    Route("GET /access/permissions", _permissions, params={"path": TEXT, "userid": TEXT}),
]
