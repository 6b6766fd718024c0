"""The shape of the API's replies: which keys they have and of what type, without any value."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .._model.cluster import Cluster

Shape = Mapping[str, Sequence[str]]  # by place, as in `data[].node`: the types found there

REFUSED = "refused"
_KEYED_BY_NAME = ("node_status", "node_request", "service_status", "lrm_status", "results")
_KEYED_BY_DEVICE = ("blockstat", "interface")
_JOURNAL_LINE = re.compile(r"\w{3} [ \d]\d \d\d:\d\d:\d\d \S+ \S+: ")
_OF_CLUSTER = (
    "version nodes storage pools cluster/status cluster/resources?type=vm"
    " cluster/resources?type=node cluster/options cluster/tasks cluster/replication cluster/backup"
    " cluster/config/nodes cluster/config/qdevice cluster/config/totem cluster/mapping/pci"
    " cluster/mapping/usb cluster/ha/status/current cluster/ha/status/manager_status"
    " cluster/ha/resources cluster/ha/rules cluster/ha/groups cluster/ceph/status"
    " cluster/ceph/metadata cluster/ceph/flags cluster/metrics/export?local-only=1"
)
_OF_NODE = (
    "version time status network storage tasks apt/versions rrddata?timeframe=hour"
    " syslog?service=pve-ha-crm hosts"
)
_OF_GUEST = "config status/current rrddata?timeframe=hour"


class Question(NamedTuple):
    path: str
    params: dict[str, str]


def questions(cluster: Cluster) -> dict[str, Question]:
    """Reads that cover each kind of reply once, by a title that names no node and no guest."""
    texts = {text: text for text in _OF_CLUSTER.split()}
    node = next(name for name, one in sorted(cluster.nodes.items()) if not one.offline)
    texts |= {f"nodes/NODE/{text}": f"nodes/{node}/{text}" for text in _OF_NODE.split()}
    for kind, guest in {one.type: one for one in cluster.guests.values() if one.running}.items():
        place = f"nodes/{guest.node}/{kind}/{guest.vmid}"
        texts |= {f"nodes/NODE/{kind}/ID/{text}": f"{place}/{text}" for text in _OF_GUEST.split()}
    asked = {}
    for title, text in texts.items():
        path, _mark, query = text.partition("?")
        key, _mark, value = query.partition("=")
        asked[title] = Question(path, {key: value} if query else {})
    return asked


def shape_of(data: object) -> Shape:
    found: dict[str, set[str]] = {}
    for place, kind in _walk("data", data):
        found.setdefault(place, set()).add(kind)
    return {place: sorted(kinds) for place, kinds in found.items()}


def refusal(status: int) -> Shape:
    return {REFUSED: [str(status)]}


def differences(real: Shape, lab: Shape) -> list[str]:
    """Where the lab promises what the cluster does not give. Keys that it lacks do no harm."""
    if REFUSED in real or REFUSED in lab:
        said = [shape.get(REFUSED, ["200"])[0] for shape in (real, lab)]
        return [] if said[0] == said[1] else [f"the cluster answers {said[0]}, the lab {said[1]}"]
    found = []
    for place, kinds in sorted(lab.items()):
        parent, _dot, key = place.rpartition(".")
        if unexpected := [kind for kind in real.get(place, ()) if kind not in kinds]:
            found.append(f"{place} is {' or '.join(unexpected)}, in the lab {' or '.join(kinds)}")
        elif place not in real and parent in real and not key.endswith(("[]", "*")):
            found.append(f"{place} is only in the lab")
    return found


def _walk(place: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        yield place, "an object"
        by_name = place.rpartition(".")[2] in (*_KEYED_BY_NAME, *_KEYED_BY_DEVICE)
        for key, item in value.items():
            yield from _walk(f"{place}.{'*' if by_name else key}", item)
    elif isinstance(value, list):
        yield place, "a list"
        # The journal's remarks, such as "-- No entries --", are not lines of it.
        for item in value:
            if not (isinstance(item, Mapping) and str(item.get("t")).startswith("-- ")):
                yield from _walk(f"{place}[]", item)
    elif isinstance(value, str):
        yield place, "a journal line" if _JOURNAL_LINE.match(value) else "text"
    else:
        yield place, {type(None): "null", bool: "a boolean"}.get(type(value), "a number")
