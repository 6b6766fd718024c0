"""A period of observation, as people write it, on the cluster's clock."""

from __future__ import annotations

import re
from datetime import datetime

from ..._model.cluster import Cluster
from ..._model.errors import InputError
from ..._policy.quiet_hours import local_time
from ..._policy.values import is_blank, read_duration, shown, tidied

DEFAULT_SECONDS = 3600
_YEAR = 366 * 86400  # as far back as Proxmox keeps load figures


def read_period(
    cluster: Cluster, now: int, since: object, until: object, length: object
) -> tuple[int, int | None]:
    """Its start and its end, which is None for a period that runs up to the present."""
    start = None if is_blank(since) else _moment(since, "since", cluster, now)
    end = None if is_blank(until) else _moment(until, "until", cluster, now)
    seconds = None if is_blank(length) else read_duration(length, "duration")
    if seconds is not None:
        if start is not None and end is not None:
            raise InputError("since, until and duration are all given. Leave one of them out.")
        if start is None:
            start = now if end is None else end - seconds
        end = start + seconds
    elif start is None:
        start = now if end is not None and end > now else (end or now) - DEFAULT_SECONDS
    if start > now:
        ahead = f"{local_time(start, cluster):%Y-%m-%d %H:%M:%S}"
        raise InputError(f"The period would start at {ahead}, which the cluster has not reached.")
    if end is not None and end < start:
        raise InputError(f"until ({shown(until)}) is before since ({shown(since)}).")
    return start, end


def _moment(value: object, place: str, cluster: Cluster, now: int) -> int:
    text = tidied(value).lower()
    if text == "now":
        return now
    if re.fullmatch(r"[0-9]{1,15}(\.[0-9]*)?", text):
        if abs(now - float(text)) > _YEAR:
            raise InputError(
                f"{place}: {text} is read as seconds since 1970, and is over a year from the"
                f' cluster\'s clock ({now}). For a time ago, give its unit: "30m" or "24h".'
            )
        return int(float(text))
    if not re.match(r"[0-9]{4}-", text):
        return now - read_duration(text.removeprefix("-").removesuffix(" ago"), place, None)
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise InputError(
            f'{place}: cannot read {shown(value)} as a time. Write it like "2026-03-01 08:00".'
        ) from None
    return int(moment.replace(tzinfo=moment.tzinfo or local_time(now, cluster).tzinfo).timestamp())
