"""The quick replay gives what the full one gives, also after guests are added and moved."""

import random
from dataclasses import replace

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity import edits
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity.failover import (
    failover,
    with_ha_settled,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity.sketch import (
    Outcome,
    Sketch,
    piece_of,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.placement.fit import Fit
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.document import FailoverSettings
from support.capacity import random_cluster


@pytest.mark.parametrize("basis", ["expected", "configured", "used"])
def test_it_equals_the_full_replay(basis):
    settings, verdicts = FailoverSettings(basis), set()
    for seed in range(15):
        rng, cluster = random.Random(seed), parse_snapshot(random_cluster(seed, 0.6))
        cluster = with_ha_settled(cluster)
        fit = Fit(cluster, settings)
        sketch = Sketch(fit)
        ruled = {sid for rule in cluster.rules.values() for sid in rule.resources}
        free = [sid for sid, one in cluster.guests.items() if one.running and sid not in ruled]
        for step in range(4):
            losses = failover(cluster, settings)
            assert {n: sketch.lose(n) for n in losses} == {
                node: Outcome.of(loss) for node, loss in losses.items()
            }, (seed, step)
            verdicts |= {loss.survived for loss in losses.values()}
            guest, target = cluster.guests[rng.choice(free)], rng.choice(sketch.online)
            source = guest.node
            if step % 2:
                resource = replace(next(iter(cluster.resources.values())), sid=f"vm:{2000 + step}")
                cluster = replace(cluster, resources={**cluster.resources, resource.sid: resource})
                guest, source = replace(guest, sid=resource.sid, vmid=2000 + step), None
            sketch = sketch.after([piece_of(fit.on(cluster), guest, ())], source, target)
            cluster = edits.with_guests(cluster, [replace(guest, node=target)])
    assert verdicts == {True, False}
