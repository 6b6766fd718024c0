"""Compare the shapes of a cluster's replies with those of a lab made from its snapshot."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..module_utils._analysis.api_shapes import (
    REFUSED,
    Question,
    Shape,
    differences,
    questions,
    refusal,
    shape_of,
)
from ..module_utils._model.snapshot import parse_snapshot
from ._lab.api.access import TOKEN_ID
from ._lab.cluster.records import ROOT
from ._lab.cluster.world import Refusal
from ._lab.simulation import Request, Simulation

_FORBIDDEN = refusal(403)


def compare(snapshot: Mapping[str, Any], real: Mapping[str, Shape]) -> dict[str, Any]:
    ceph = "absent" if REFUSED in real["cluster/ceph/status"] else "healthy"
    lab = _lab_with_a_past({**snapshot, "lab": {"ceph": ceph}})
    asked = questions(parse_snapshot(snapshot))
    compared = [title for title in asked if real[title] != _FORBIDDEN]
    found = {title: differences(real[title], _shape(lab, asked[title])) for title in compared}
    return {
        "compared": compared,
        "forbidden": [title for title in asked if title not in compared],
        "differences": [f"/{title}: {text}" for title, texts in found.items() for text in texts],
    }


def _lab_with_a_past(snapshot: Mapping[str, Any]) -> Simulation:
    """A new lab has no task and no journal line to compare."""
    lab = Simulation(snapshot)
    for node in lab.world.hosts:
        lab.world.end_task(lab.world.start_task(node, "aptupdate"))
        lab.world.log(node, "pve-ha-crm", "starting server")
    return lab


def _shape(lab: Simulation, question: Question) -> Shape:
    login = {"authorization": f"PVEAPIToken={ROOT}!{TOKEN_ID}={lab.access.secret}"}
    try:
        reply = lab.answer(Request("GET", f"/{question.path}", question.params, login), None)
    except Refusal as error:
        return refusal(error.status)
    return shape_of(json.loads(json.dumps(reply["data"])))
