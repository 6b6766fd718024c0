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


def with_gpus(given, rng):
    """Two on each node, and a quarter of the guests want one."""
    entries = [f"node={row['node']},path=0000:0{n}:00.0" for row in given["nodes"] for n in (1, 2)]
    for guest in rng.sample(given["guests"], len(given["guests"]) // 4):
        guest["config"] = {"hostpci0": "mapping=gpu"}
    return given | {"mappings": {"pci": [{"id": "gpu", "map": entries}]}}


@pytest.mark.parametrize("basis", ["expected", "configured", "used"])
def test_it_equals_the_full_replay(basis):
    settings, verdicts, shortcuts, busy = FailoverSettings(basis), set(), 0, 0
    for seed in range(15):
        rng, given = random.Random(seed), random_cluster(seed, 0.6 if seed % 4 else 0.3)
        cluster = with_ha_settled(parse_snapshot(with_gpus(given, rng) if seed % 2 else given))
        fit = Fit(cluster, settings)
        sketch = Sketch(fit)
        ruled = {sid for rule in cluster.rules.values() for sid in rule.resources}
        free = [sid for sid, one in cluster.guests.items() if one.running and sid not in ruled]
        for step in range(4):
            losses = failover(cluster, settings)
            assert {n: sketch.lose(n) for n in losses} == {
                node: Outcome.of(loss) for node, loss in losses.items()
            }, (seed, step)
            for node, loss in losses.items():
                brief = sketch.lose(node, briefly=True)
                assert (brief.survived, brief.stuck) == (loss.survived, Outcome.of(loss).stuck)
                shortcuts += brief != Outcome.of(loss)
                busy += bool(loss.refused)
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
    assert shortcuts
    assert busy
