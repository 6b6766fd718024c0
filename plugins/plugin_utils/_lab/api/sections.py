"""What writes to HA resources, rules and groups have in common."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ....module_utils._model.cluster import Row, Version
from ..cluster.files import ConfigFile
from ..cluster.world import Refusal
from .parameters import Schema


def check_digest(file: ConfigFile[Any], digest: str | None) -> None:
    if digest and digest != file.digest:
        raise Refusal("detected modified configuration - file changed by other user? Try again.")


def check_values(values: Row) -> None:
    for key, value in values.items():
        if value is None:
            raise Refusal(f"got undefined value for option '{key}'")
        if isinstance(value, str) and ("\n" in value or "\r" in value):
            raise Refusal("property contains a line feed")


def check_deletion(
    keys: Iterable[str], schema: Schema, version: Version, needed: Collection[str] = ()
) -> None:
    for key in keys:
        if key not in schema or version < schema[key].since:
            raise Refusal(f"no such option '{key}'")
        if key in needed:
            raise Refusal(f"unable to delete required option '{key}'")


def stored(row: Row, deleted: Collection[str] = ()) -> dict[str, Any]:
    """Perl takes a comment of "0" for none."""
    return {
        key: value
        for key, value in row.items()
        if key not in deleted and not (key == "comment" and value in ("", "0"))
    }


def shown(row: Row, digest: str, blanks: str = " \t") -> dict[str, Any]:
    """Reading the file takes the blanks off a comment. A rule's tabs are stored escaped."""
    result = {**row, "digest": digest}
    if "comment" in row:
        result["comment"] = row["comment"].strip(blanks)
        if not result["comment"]:
            del result["comment"]
    return result


def given(params: Row, schema: Schema) -> dict[str, Any]:
    return {key: value for key, value in params.items() if key in schema}


def node_list(items: Iterable[str]) -> str:
    ranks: Mapping[str, str] = dict(item.partition(":")[::2] for item in items)
    return ",".join(sorted(f"{n}:{int(r)}" if int(r or 0) else n for n, r in ranks.items()))
