"""Ask a cluster one read of each kind, and keep only the shape of its replies."""

from __future__ import annotations

from .._analysis.api_shapes import Shape, questions, refusal, shape_of
from .._api.client import ApiError
from .._model.cluster import Cluster
from .._operations.module.session import Session


def read_shapes(session: Session, cluster: Cluster) -> dict[str, Shape]:
    shapes = {}
    for title, (path, params) in questions(cluster).items():
        try:
            shapes[title] = shape_of(session.client.get(*path.split("/"), **params))
        except ApiError as error:
            shapes[title] = refusal(error.status)
    return shapes
