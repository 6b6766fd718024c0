"""The one guest that a person names."""

from __future__ import annotations

import re

from .._model.cluster import Cluster
from .._model.errors import InputError
from .._model.phrases import listing
from .document import Selection
from .parse_selectors import read_selectors
from .section import Mistakes
from .selectors import select
from .values import tidied

# As Proxmox's interface and our own messages show a guest: "VM 100 (web-1)", "vm:100 (web-1)".
_AS_SHOWN = re.compile(r"(?:(vm|ct)[ :]+)?([0-9]+)(?: ?\([^()]*\))?", re.IGNORECASE)


def one_guest(cluster: Cluster, value: object, place: str = "guest") -> str:
    if isinstance(value, str) and (shown := _AS_SHOWN.fullmatch(tidied(value))):
        value = ":".join(filter(None, shown.groups()))
    mistakes = Mistakes()
    selectors = read_selectors(value, place, mistakes)
    mistakes.raise_any()
    if not selectors:
        raise InputError(f"{place}: name a guest by its id or name, such as 100 or web-1.")
    sids = select(cluster, Selection(selectors, place=place))
    if len(sids) != 1:
        found = listing(map(cluster.label, sids)) or "none"
        raise InputError(f"{place}: name exactly one guest. This matches {found}.")
    return sids[0]
