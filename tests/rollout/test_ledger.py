"""A kill can fall between any two writes of a plan, where the cluster is as no step wants it."""

from dataclasses import replace

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.rollout.ledger import Ledger
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.rollout.rollback_plan import (
    reversal,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.rollout.wanted import enrolment
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import parse_policy
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.plan import plan_writes
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.writes import (
    ResourceWrite,
    RuleWrite,
)
from support.clusters import enrolled, snapshot, vm

GUESTS = [vm(100 + n, "pve1") for n in range(4)]
GPU = vm(110, "pve1", config={"hostpci0": "0000:01:00.0"})


def exchanging(before, after):
    rules = [
        {"rule": name, "type": "node-affinity", "resources": sids, "nodes": "pve1"}
        for name, sids in zip(("one", "two"), before, strict=True)
    ]
    start = snapshot([*GUESTS, GPU], resources=enrolled(GUESTS), rules=rules)
    wanted = [
        {"name": name, "type": "node-affinity", "resources": sids.split(","), "nodes": "pve1"}
        for name, sids in zip(("one", "two"), after, strict=True)
    ]
    return parse_snapshot(start), parse_policy({"resources": [{"guests": "all"}], "rules": wanted})


def cut_off(have, want):
    """The cluster after each write."""
    for write in plan_writes(have, want):
        if isinstance(write, ResourceWrite | RuleWrite):
            part = "rules" if isinstance(write, RuleWrite) else "resources"
            objects = {**getattr(have, part), write.name: write.after}
            have = replace(have, **{part: {key: one for key, one in objects.items() if one}})
            yield have


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (("vm:100", "vm:101"), ("vm:101", "vm:100")),
        (("vm:100,vm:102", "vm:101,vm:103"), ("vm:101,vm:102", "vm:100,vm:103")),
    ],
    ids=["a rule stands down", "a rule shrinks"],
)
def test_the_baseline_is_found_again_wherever_either_way_is_cut_off(before, after):
    start, policy = exchanging(before, after)
    want = enrolment(start, policy).want
    forward = Ledger().intending(start, want)
    back = forward.intending(want, start)
    for ledger, states in ((forward, cut_off(start, want)), (back, cut_off(want, start))):
        plans = [reversal(state, ledger, balancer_on=False) for state in states]
        assert len(plans) > 5
        for plan in plans:
            assert plan.skipped == {}
            assert (plan.want.resources, plan.want.rules) == (start.resources, start.rules)
