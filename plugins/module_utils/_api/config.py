"""Options, HA resources and HA rules on the wire."""

from __future__ import annotations

import re
import string
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from .._model.cluster import Row
from .._model.config import Crs, Resource, Rule
from .._model.notes import Notes, NotesFullError, is_lock_rule, read_notes, write_notes
from .._model.snapshot import dump_resource, dump_rule, parse_crs, parse_resource, parse_rule
from .client import ApiError, Client

DESCRIPTION_LIMIT = 65536
_OPTIONS = ("cluster", "options")
_RESOURCES = ("cluster", "ha", "resources")
RULES_PATH = ("cluster", "ha", "rules")
# The rest is no business of ours, and http_proxy may hold a password.
_KEPT_OPTIONS = ("migration", "ha", "replication", "max_workers", "bwlimit", "fencing")
_PLAIN_IN_COMMENTS = " " + string.punctuation.replace("%", "")


@dataclass(frozen=True)
class Options:
    crs: Crs
    notes: Notes
    description: str
    others: Row


def read_options(client: Client) -> Options:
    stored = client.get(*_OPTIONS) or {}
    description = str(stored.get("description") or "")
    others = {key: stored[key] for key in _KEPT_OPTIONS if key in stored}
    return Options(parse_crs(stored.get("crs")), read_notes(description), description, others)


def write_options(client: Client, present: Options, crs: Crs, notes: Notes) -> None:
    """Proxmox replaces each option whole, so only those that differ are sent."""
    values = {}
    if crs != present.crs:
        values["crs"] = _crs_line(crs)
    if notes != present.notes:
        values["description"] = write_notes(present.description, notes)
        if len(values["description"]) > DESCRIPTION_LIMIT:
            raise NotesFullError(
                "Datacenter > Notes would exceed its 64 KiB with our block in it."
                " Shorten the text there."
            )
    # An empty crs crashed the HA manager of early releases.
    cleared = [key for key, value in values.items() if not value]
    client.put(*_OPTIONS, **{k: v for k, v in values.items() if v}, delete=cleared or None)


def read_crs(client: Client) -> Crs:
    return parse_crs(client.get(*_OPTIONS).get("crs"))


def read_crs_line(client: Client, node: str) -> str | None:
    """As the file has it, which only the slow system report shows. None if that lacks the file."""
    report = str(client.get("nodes", node, "report"))
    _before, found, rest = report.rpartition("\n# cat /etc/pve/datacenter.cfg\n")
    line = re.search(r"^crs:(.*)$", rest.partition("\n==== ")[0], re.MULTILINE)
    return (line[1].strip() if line else "") if found else None


def write_crs(client: Client, crs: Crs) -> None:
    client.put(*_OPTIONS, crs=_crs_line(crs))


def _crs_line(crs: Crs) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(crs.stored.items()))


def read_resource_rows(client: Client) -> list[Row]:
    return sorted(client.get(*_RESOURCES) or [], key=lambda row: str(row["sid"]))


def read_rule_rows(client: Client) -> list[Row]:
    return declared_rules(read_all_rule_rows(client) or [])


def read_all_rule_rows(client: Client) -> list[Row] | None:
    """None on Proxmox VE 8, which has groups instead."""
    try:
        return list(client.get(*RULES_PATH) or [])
    except ApiError as error:
        if error.not_implemented:
            return None
        raise


def declared_rules(rows: list[Row]) -> list[Row]:
    """Without our lock and marks, which no finding, export, prune or count may show."""
    known = (row for row in rows if row.get("type") in ("node-affinity", "resource-affinity"))
    declared = (row for row in known if not is_lock_rule(str(row["rule"])))
    return sorted(declared, key=lambda row: str(row["rule"]))


def read_resource(client: Client, sid: str) -> tuple[Resource | None, str | None]:
    """The resource, and the digest of the file that holds it."""
    row = _one(client, (*_RESOURCES, sid), "no such resource")
    return (parse_resource(row), row.get("digest")) if row else (None, None)


def read_rule(client: Client, name: str) -> tuple[Rule | None, str | None]:
    row = _one(client, (*RULES_PATH, name), "no such ha rule")
    return (parse_rule(row), row.get("digest")) if row else (None, None)


def write_resource(
    client: Client, sid: str, before: Resource | None, after: Resource | None, digest: str | None
) -> None:
    if after is None:
        client.delete(*_RESOURCES, sid)
    elif before is None:
        client.post(*_RESOURCES, **dump_resource(after))
    else:
        changes = _changes(dump_resource(before), dump_resource(after))
        client.put(*_RESOURCES, sid, **changes, digest=digest)


def write_rule(
    client: Client, name: str, before: Rule | None, after: Rule | None, digest: str | None
) -> None:
    if after is None:
        client.delete(*RULES_PATH, name)
        return
    fields = _rule_fields(after)
    if before is None:
        client.post(*RULES_PATH, **fields)
        return
    # Proxmox demands the type, and before 9.2 also what that type cannot do without.
    required = {key: fields.get(key) for key in ("type", "resources", "nodes", "affinity")}
    if before.affinity != after.affinity:
        fields["affinity"] = after.affinity
    client.put(
        *RULES_PATH, name, **(required | _changes(_rule_fields(before), fields)), digest=digest
    )


def _rule_fields(rule: Rule) -> dict[str, Any]:
    fields = dump_rule(rule)
    if rule.is_node_rule and rule.affinity == "positive":
        del fields["affinity"]  # the default, and unknown before 9.2.6
    if rule.comment:
        # Proxmox decodes %XX here, and garbles or refuses whatever else is not ASCII.
        fields["comment"] = quote(rule.comment, safe=_PLAIN_IN_COMMENTS)
    return fields


def _changes(before: Row, after: Row) -> dict[str, Any]:
    """A key is cleared by naming it in `delete`: `disable=0`, for one, does nothing."""
    changed = {key: value for key, value in after.items() if value != before.get(key)}
    return {**changed, "delete": [key for key in before if key not in after] or None}


def _one(client: Client, path: tuple[str, ...], absent: str) -> Any:
    try:
        return client.get(*path)
    except ApiError as error:
        if absent in error.message:
            return None
        raise
