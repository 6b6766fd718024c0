"""What a policy declares and no write of ours brings about: a person has to decide."""

from __future__ import annotations

from dataclasses import replace

from .._model.cluster import Cluster
from .desired import declared_values, desired_state
from .document import Policy, RuleEntry


def disabled_rules(want: Cluster, policy: Policy) -> list[str]:
    """Declared without a word on `enabled`, and disabled on the cluster."""
    decided = {entry.name for entry in policy.rules if entry.enabled is not None}
    declared = {entry.name for entry in policy.rules if _declares(entry)} - decided
    return sorted(name for name in declared & want.rules.keys() if not want.rules[name].enabled)


def missing_rules(cluster: Cluster, policy: Policy) -> list[str]:
    """The rules that applying the policy again would create or enable."""
    wanted = desired_state(cluster, replace(policy, crs={}, resets_crs=False)).rules
    in_force = {name for name, rule in cluster.rules.items() if rule.enabled}
    return sorted(name for name, rule in wanted.items() if rule.enabled and name not in in_force)


def left_to_a_person(want: Cluster, policy: Policy) -> list[str]:
    lines = [
        f"Rule {name} is disabled, so it has no effect. Give it `enabled: true` to enable it,"
        " which may move guests, or `enabled: false` if it should stay off."
        for name in disabled_rules(want, policy)
    ]
    failed = [sid for sid, service in want.services.items() if service.state == "error"]
    states = declared_values(want, policy, "state") if failed else {}
    if stuck := [sid for sid in failed if states.get(sid) == "started"]:
        lines.append(
            f"HA does not start {want.labels(stuck)}, in HA state error. Set `ha_state: disabled`,"
            " repair the guest, then set `ha_state: started` again."
        )
    return lines


def _declares(entry: RuleEntry) -> bool:
    return not entry.absent and entry.members != "remove"
