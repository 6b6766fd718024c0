"""JMESPath over the guests. Left alone it matches nothing on a misspelt key, without a word."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._model.cluster import Cluster, Guest
from .._model.errors import InputError
from .limits import QUERY_STEPS
from .values import nearest, shown

Row = Mapping[str, Any]

_GUEST_KEYS = ("sid", "vmid", "name", "type", "node", "status", "pool", "lock")
_LOAD_KEYS = ("maxcpu", "maxmem", "cpu", "mem")
_KEYS = (*_GUEST_KEYS, *_LOAD_KEYS, "tags", "ha_state")
_FEWEST_GUESTS = 200  # a smaller cluster gets as many steps
EXAMPLE = "[?node=='pve1' && maxcpu > `4`]"


def check_query(query: str, place: str) -> None:
    # Imported here, so that a policy without a query does not need the library.
    try:
        import jmespath
    except ImportError:
        raise InputError(f"{place}: a query needs jmespath. Run: pip install jmespath") from None
    try:
        parts = list(_parts(jmespath.compile(query).parsed))
    except (ValueError, RecursionError) as error:
        cause = str(error).splitlines()[0].split(":")[0]
        raise InputError(
            f"{place}: {shown(query)} is not JMESPath ({cause}). An example: {EXAMPLE}"
        ) from None
    known = {*_KEYS, *(part["value"] for part in parts if part["type"] == "key_val_pair")}
    if unknown := [p["value"] for p in parts if p["type"] == "field" and p["value"] not in known]:
        raise InputError(
            f"{place}: in the query, guests have no key {shown(key)}.{nearest(key, _KEYS)}"
            f" They have {', '.join(_KEYS)}. Text goes in 'single quotes'."
            for key in unknown
        )


def guest_row(guest: Guest, cluster: Cluster) -> Row:
    resource = cluster.resources.get(guest.sid)
    return {
        **{key: getattr(guest, key) for key in (*_GUEST_KEYS, *_LOAD_KEYS)},
        "tags": list(guest.tags),
        "ha_state": resource and resource.requested,
    }


def run_query(query: str, rows: Sequence[Row], place: str) -> list[str]:
    """The sids of the result, which may hold guests, or their sids, ids or names."""
    from .query_budget import OverBudgetError, search_within

    try:
        result = search_within(QUERY_STEPS * max(len(rows), _FEWEST_GUESTS), query, rows)
    except (OverBudgetError, RecursionError):
        raise InputError(
            f"{place}: the query {shown(query)} needs more than the limit of {QUERY_STEPS} steps"
            " for each guest. Write a simpler filter, or list the guests by name, tag or pool."
        ) from None
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{place}: the query {shown(query)} failed: {str(error)[:200]}."
            " A guest may lack a key: test it first, as in [?name && contains(name, 'db')]."
        ) from None
    sids: dict[object, list[str]] = {}
    for row in rows:
        for key in ("sid", "vmid", "name"):
            sids.setdefault(row[key], []).append(row["sid"])
    found = []
    for item in result if isinstance(result, list) else [] if result is None else [result]:
        identity = item.get("sid", item.get("vmid")) if isinstance(item, dict) else item
        if not isinstance(identity, str | int) or len(sids.get(identity, ())) != 1:
            raise InputError(
                f"{place}: the query {shown(query)} gives {shown(item)}, which is not one guest."
                f" Write a filter, such as {EXAMPLE}"
            )
        found += sids[identity]
    return found


def _parts(tree: Any) -> Iterator[Row]:
    if isinstance(tree, dict):
        yield tree
        for child in tree["children"]:
            yield from _parts(child)
