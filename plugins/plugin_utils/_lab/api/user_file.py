"""user.cfg: tokens, groups, roles, pools, and who has which role where."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from ....module_utils._model.snapshot import split_list

NO_ACCESS = "NoAccess"
Roles = dict[str, int]  # 1 if it propagates

# By area: what its auditor has, what its user and its administrator add, and what is root's.
_AREAS = {
    "VM": (
        "Audit GuestAgent.Audit",
        "Backup Config.CDROM Config.Cloudinit Console GuestAgent.FileRead"
        " GuestAgent.FileSystemMgmt GuestAgent.FileWrite PowerMgmt",
        "Allocate Clone Config.CPU Config.Disk Config.HWType Config.Memory Config.Network"
        " Config.Options GuestAgent.Unrestricted Migrate Replicate Snapshot Snapshot.Rollback",
        "",
    ),
    "Sys": ("Audit", "", "Console Syslog", "AccessNetwork Incoming Modify PowerMgmt"),
    "Datastore": ("Audit", "AllocateSpace", "Allocate AllocateTemplate", ""),
    "SDN": ("Audit", "Use", "Allocate", ""),
    "Pool": ("Audit", "", "Allocate", ""),
    "Mapping": ("Audit", "Use", "Modify", ""),
}


def _up_to(level: int, *areas: str) -> frozenset[str]:
    return frozenset(
        f"{area}.{name}" for area in areas for name in " ".join(_AREAS[area][:level]).split()
    )


BUILT_IN = {
    NO_ACCESS: frozenset[str](),
    "PVEAuditor": _up_to(1, *_AREAS),
    "PVEAdmin": _up_to(3, *_AREAS) - {"Mapping.Modify"},
    "Administrator": _up_to(4, *_AREAS) | {"Permissions.Modify"},
    "PVETemplateUser": frozenset({"VM.Audit", "VM.Clone"}),
    **{f"PVE{area}User": _up_to(2, area) for area in _AREAS},
    **{f"PVE{area}Admin": _up_to(3, area) for area in _AREAS},
}


@dataclass
class UserFile:
    tokens: dict[str, bool] = field(default_factory=dict)  # whether it has privileges of its own
    groups: dict[str, list[str]] = field(default_factory=dict)
    roles: dict[str, frozenset[str]] = field(default_factory=BUILT_IN.copy)
    pools: dict[str, list[str]] = field(default_factory=dict)  # the guests' ids
    acl: defaultdict[str, dict[str, Roles]] = field(default_factory=lambda: defaultdict(dict))

    def grant(self, path: str, who: str, role: str, propagates: int = 1) -> None:
        self.acl[path.rstrip("/") or "/"].setdefault(who, {})[role] = propagates

    def roles_at(self, who: str, path: str) -> Roles:
        """The deepest entry replaces those above it, and one's own replaces one's groups'."""
        groups = [f"@{name}" for name, members in self.groups.items() if who in members]
        steps = path.rstrip("/").split("/")
        for depth in range(len(steps), 0, -1):
            entries = self.acl.get("/".join(steps[:depth]) or "/", {})
            for holders in ([who], groups):
                roles = {
                    role: propagates
                    for holder in holders
                    for role, propagates in entries.get(holder, {}).items()
                    if propagates or depth == len(steps)
                }
                if roles:
                    return roles
        return {}


def read_user_file(text: str) -> UserFile:
    file = UserFile()
    for line in text.splitlines():
        kind, name, first, second, third = [*line.split(":"), "", "", "", ""][:5]
        if kind == "token":
            file.tokens[name] = second == "1"
        elif kind == "group":
            file.groups[name] = split_list(first)
        elif kind == "role":
            file.roles[name] = frozenset(split_list(first))
        elif kind == "pool":
            file.pools[name] = split_list(second)
        elif kind == "acl":
            for who in split_list(second):
                for role in split_list(third):
                    file.grant(first, who, role, int(name))
    return file
