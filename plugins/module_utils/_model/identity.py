"""Whether a file of ours came from this cluster."""

from __future__ import annotations

from .cluster import Cluster
from .errors import RefusedError


def why_foreign(
    cluster: Cluster, name: str | None, identity: str | None, vouched: bool = False
) -> str | None:
    """None when it did. A file of release 0.1.0 has only the name."""
    if name != cluster.name:
        return f"is of the cluster {name!r}, and this is {cluster.name!r}."
    if vouched or identity in (None, cluster.identity):
        return None
    own = "could not be read" if cluster.identity is None else "differs"
    return (
        f"is of a cluster that is also called {name!r}, but this cluster's CA {own}. If it is"
        " the same cluster and its CA was replaced, set evenkeel_same_cluster=true."
    )


def check_same_cluster(
    what: str, cluster: Cluster, name: str | None, identity: str | None, vouched: bool = False
) -> None:
    if why := why_foreign(cluster, name, identity, vouched):
        raise RefusedError(f"{what} {why} Nothing was changed.")
