"""What happens to HA guests when somebody reboots a node by hand?"""

from __future__ import annotations

from collections.abc import Iterator

from ...placement.facilities import properties
from ..context import AuditContext
from ..finding import Finding

_STAY_DOWN = "shuts its HA guests down, and they stay down until the node is back"
_FAIL_OVER = (
    "shuts its HA guests down. HA starts them on other nodes once the node has been away for"
    " 60 s or more"
)
_EFFECTS = {
    "conditional": f"a reboot of a node {_STAY_DOWN}. A power-off {_FAIL_OVER}",
    "freeze": f"a reboot or power-off of a node {_STAY_DOWN}",
    "failover": f"a reboot or power-off of a node {_FAIL_OVER}",
    "migrate": (
        "a reboot or power-off of a node first migrates its HA guests to other nodes, and they"
        " return later. Containers restart. The node waits for as long as one guest cannot move"
    ),
}
_DRAIN_FIRST = "Drain a node before you reboot it; `rolling_maintenance` does that."
_SET_MIGRATE = " Or set Datacenter > Options > HA Settings > Shutdown Policy to `migrate`."


def shutdown_findings(context: AuditContext) -> Iterator[Finding]:
    options = context.cluster.options
    if not context.started or options is None:
        return
    stored = properties(options.get("ha")).get("shutdown_policy")
    policy = stored if stored in _EFFECTS else "conditional"  # as the LRM falls back
    setting = policy if policy == stored else f"{stored or 'not set'}, which means {policy}"
    yield Finding(
        "shutdown-policy",
        "info",
        (),
        f"The datacenter's shutdown_policy is {setting}: {_EFFECTS[policy]}.",
        _DRAIN_FIRST if policy == "migrate" else _DRAIN_FIRST + _SET_MIGRATE,
        {"shutdown_policy": policy, "set": stored is not None},
    )
