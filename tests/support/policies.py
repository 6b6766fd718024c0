"""A small named cluster, and shortcuts from a policy to what it means there."""

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import EvenkeelError
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.desired import desired_state
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import draft_policy
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.plan import plan_writes
from support.clusters import ct, enrolled, snapshot, stopped, vm

GUESTS = [
    vm(100, "pve1", name="db-1", tags="prod;db"),
    vm(101, "pve2", name="db-2", tags="db,Prod"),
    vm(102, "pve1", name="web-1", pool="web", tags="group+worker edge", maxcpu=8),
    vm(103, "pve3", name="web-2", pool="web", tags=" "),
    stopped(vm(104, "pve2", name="scratch-1", tags="prod")),
    ct(200, "pve3", name="dns"),
    stopped(vm(9000, "pve1", name="golden", tags="prod", template=1)),
]
ALL_ENROLLED = enrolled(GUESTS[:-1])


def small(guests=GUESTS, **keys):
    return snapshot(guests, **keys)


def cluster(guests=GUESTS, **keys):
    return parse_snapshot(small(guests, **keys))


def node_rule(name, resources, nodes, **keys):
    return {"rule": name, "type": "node-affinity", "resources": resources, "nodes": nodes, **keys}


def guest_rule(name, resources, affinity, **keys):
    row = {"rule": name, "type": "resource-affinity", "resources": resources}
    return {**row, "affinity": affinity, **keys}


def wanted(have, policy, **options):
    return desired_state(have, draft_policy(policy), **options)


def planned(have, policy, **options):
    return plan_writes(have, wanted(have, policy, **options))


def refusal(have, policy, **options):
    with pytest.raises(EvenkeelError) as caught:
        wanted(have, policy, **options)
    return str(caught.value)


def with_remedies(policy, findings):
    """Each finding's lines under the same key, as a user adds them."""
    merged = dict(policy)
    for key, lines in (item for finding in findings for item in finding["cure"].items()):
        own = merged.get(key, type(lines)())
        merged[key] = own + lines if isinstance(lines, list) else own | lines
    return merged
