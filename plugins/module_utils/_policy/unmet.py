"""What a policy declares and no write of ours brings about: a person has to decide."""

from __future__ import annotations

from .._model.cluster import Cluster
from .desired import declared_values
from .document import Policy, RuleEntry


def disabled_rules(want: Cluster, policy: Policy) -> list[str]:
    """Declared without a word on `enabled`, and disabled on the cluster."""
    decided = {entry.name for entry in policy.rules if entry.enabled is not None}
    declared = {entry.name for entry in policy.rules if _declares(entry)} - decided
    return sorted(name for name in declared & want.rules.keys() if not want.rules[name].enabled)


def rules_not_in_force(cluster: Cluster, policy: Policy) -> list[str]:
    """On a cluster that should hold the policy already: those that are gone or disabled."""
    wanted: dict[str, bool] = {}
    for entry in policy.rules:
        # Such an entry may leave too few members for a rule.
        shrinks = entry.members == "remove" or bool(entry.selection and entry.selection.optional)
        if entry.absent or entry.enabled is False or (shrinks and entry.name not in cluster.rules):
            wanted[entry.name] = False
        elif entry.enabled or _declares(entry):
            wanted[entry.name] = bool(entry.enabled) or wanted.get(entry.name, True)
    in_force = {name for name, rule in cluster.rules.items() if rule.enabled}
    return sorted(name for name in wanted if wanted[name] and name not in in_force)


def left_to_a_person(want: Cluster, policy: Policy) -> list[str]:
    lines = [
        f"Rule {name} is disabled, so it protects nobody. Give it `enabled: true` to enable it,"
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
