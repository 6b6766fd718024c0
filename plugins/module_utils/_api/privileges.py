"""What our credentials may do. Proxmox answers a weak token with short lists, not with errors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .._model.config import is_true
from .._model.errors import RefusedError
from .._model.phrases import listing
from .client import Client
from .credentials import Token

# Each privilege is needed on its path and, unless that is the root, on everything below.
NEEDS: Mapping[str, tuple[tuple[str, str], ...]] = {
    "read": (
        ("Sys.Audit", "/"),
        ("Sys.Audit", "/nodes"),
        ("VM.Audit", "/vms"),
        ("Pool.Audit", "/pool"),
    ),
    "read_options": (("Sys.Audit", "/"),),
    "storage": (("Datastore.Audit", "/storage"),),
    "mappings": (("Mapping.Audit", "/mapping"),),
    "bridges": (("SDN.Audit", "/sdn"),),
    "journal": (("Sys.Syslog", "/nodes"),),
    "write_options": (("Sys.Modify", "/"),),
    "write_ha": (("Sys.Console", "/"),),
    "migrate": (("VM.Migrate", "/vms"),),
    "reboot": (("Sys.PowerMgmt", "/nodes"),),
    "power": (("VM.PowerMgmt", "/vms"),),
}
WRITING = frozenset({"write_options", "write_ha", "migrate", "reboot", "power"})


class Privileges:
    def __init__(self, client: Client) -> None:
        self._who = client.settings.credentials
        # path: privilege: whether it propagates
        self._granted: Mapping[str, Mapping[str, object]] = (
            client.get("access", "permissions") or {}
        )

    def missing(self, needs: Iterable[str]) -> list[str]:
        gaps: dict[str, str] = {}
        for need in needs:
            for privilege, path in NEEDS[need]:
                if gap := self._gap(privilege, path):
                    gaps.setdefault(privilege, f"{privilege} on {gap}")
        return list(gaps.values())

    def require(self, needs: Iterable[str]) -> None:
        missing = self.missing(needs)
        if not missing:
            return
        is_token = isinstance(self._who, Token)
        separated = (
            " A token with privilege separation needs the role twice: for itself and for its user."
        )
        raise RefusedError(
            f"The {'token' if is_token else 'user'} {self._who} lacks {listing(missing, 12)}."
            " Grant a role with what is missing on /, with Propagate"
            f" (docs/privileges.md has the commands).{separated if is_token else ''}",
            missing_privileges=missing,
        )

    def _gap(self, privilege: str, path: str) -> str | None:
        """The first path at or below this one where the privilege is not held."""
        held = self._granted.get(path, self._granted.get("/", {}))
        if path == "/":
            return None if privilege in held else path
        if not is_true(held.get(privilege)):
            return path
        # A role given further down replaces the inherited one, and may hide a guest or a node.
        below = (other for other in sorted(self._granted) if other.startswith(f"{path}/"))
        return next((other for other in below if privilege not in self._granted[other]), None)
