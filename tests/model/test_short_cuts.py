"""Each short cut that the model takes for speed, against the long way round."""

import math
import random
from dataclasses import replace

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.load import imbalance, load_of
from ansible_collections.evenkeel.pve.plugins.module_utils._model.scheduler import forecast as model
from ansible_collections.evenkeel.pve.plugins.module_utils._model.scheduler.bruteforce import (
    lowest_imbalance,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.scheduler.rounds import Rounds
from ansible_collections.evenkeel.pve.plugins.module_utils._model.scheduler.topsis import (
    highest_score,
    scores,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from support.clusters import GIB, ct, enrolled, node, sid, snapshot, stopped, vm

SEEDS = range(150)


def random_choice_of_moves(seed):
    rng = random.Random(seed)
    nodes = [f"n{number}" for number in range(rng.randint(2, 7))]
    capacity = {name: (rng.choice((4, 16, 96)), rng.uniform(16, 512) * GIB) for name in nodes}
    used = {name: tuple(rng.uniform(0, 1.2) * most for most in capacity[name]) for name in nodes}
    bundles = []
    for number in range(rng.randint(1, 40)):
        source = rng.choice(nodes)
        targets = {rng.choice([name for name in nodes if name != source])}
        targets |= set(rng.sample(nodes, rng.randint(0, len(nodes))))
        weight = rng.expovariate(0.3), rng.expovariate(0.1) * GIB
        bundles.append((f"vm:{100 + number}", source, *weight, tuple(sorted(targets))))
    return bundles, used, capacity


def outcomes(bundles, used):
    for bundle in bundles:
        _leader, source, cores, memory, targets = bundle
        for target in (target for target in targets if target != source):
            after = dict(used)
            after[source] = max(used[source][0] - cores, 0), max(used[source][1] - memory, 0)
            after[target] = used[target][0] + cores, used[target][1] + memory
            yield (bundle, target), after


def test_bruteforce_skips_no_winner():
    for seed in SEEDS:
        bundles, used, capacity = random_choice_of_moves(seed)
        results = {
            choice: imbalance([load_of(after[name], capacity[name]) for name in after])
            for choice, after in outcomes(bundles, used)
        }
        ours = results[lowest_imbalance(bundles, used, capacity)]
        assert ours == pytest.approx(min(results.values()), abs=1e-12), seed


def test_topsis_costs_are_those_of_the_whole_cluster():
    for seed in SEEDS:
        bundles, used, capacity = random_choice_of_moves(seed)
        costs = {}
        for choice, after in outcomes(bundles, used):
            costs[choice] = []
            for part in (0, 1):
                shares = [after[name][part] / capacity[name][part] for name in after]
                mean_square = sum(share**2 for share in shares) / len(shares)
                costs[choice] += [1 + math.sqrt(mean_square), 1 + max(shares)]
        ranking = dict(zip(costs, scores(list(zip(*costs.values(), strict=True))), strict=True))
        ours = ranking[highest_score(bundles, used, capacity)]
        assert ours == pytest.approx(max(ranking.values()), abs=1e-9), seed


def tangled_cluster(seed):
    """Rules at random, so that they overlap, conflict and are not obeyed."""
    rng = random.Random(seed)
    names = [f"pve{number}" for number in range(rng.randint(2, 5))]
    guests = []
    for vmid in range(100, 100 + rng.randint(4, 14)):
        size = {"maxcpu": rng.choice((0, 1, 2, 8)), "maxmem": rng.randint(2, 16) * GIB}
        guest = rng.choice((vm, vm, ct))(vmid, rng.choice(names), cpu=rng.random(), **size)
        guests.append(stopped(guest) if rng.random() < 0.2 else guest)
    rules = []
    for number in range(rng.randint(0, 7)):
        rule = {"rule": f"r{number}", "resources": [sid(g) for g in rng.sample(guests, 2)]}
        if rng.random() < 0.3:
            nodes = {name: rng.choice((0, 0, 1)) for name in rng.sample(names, 2)}
            rule |= {"type": "node-affinity", "nodes": nodes, "strict": rng.randint(0, 1)}
        else:
            rule |= {"type": "resource-affinity", "affinity": rng.choice(("positive", "negative"))}
        rules.append(rule)
    crs = {
        "ha": rng.choice(("basic", "static", "dynamic")),
        "ha-rebalance-on-start": rng.randint(0, 1),
        "ha-auto-rebalance": rng.randint(0, 1),
        "ha-auto-rebalance-threshold": rng.choice((0, 10)),
        "ha-auto-rebalance-margin": rng.choice((0, 5)),
        "ha-auto-rebalance-hold-duration": rng.randint(0, 3),
        "ha-auto-rebalance-method": rng.choice(("bruteforce", "topsis")),
    }
    nodes = [node(name, maxcpu=rng.choice((8, 16, 32))) for name in names]
    resources = [{**row, "failback": rng.randint(0, 1)} for row in enrolled(guests)]
    return parse_snapshot(snapshot(guests, nodes, crs=crs, resources=resources, rules=rules))


class EveryResourceInEveryPass(Rounds):
    def play(self):
        self._due.update(self.scheduler.services)
        super().play()

    def _pass(self):
        self._due.update(self.scheduler.services)
        super()._pass()


@pytest.mark.parametrize("event", ["lose", "maintenance", "maintenance_cycle", "start"])
def test_resources_that_are_not_due_would_do_nothing(event, monkeypatch):
    def answers():
        for seed in SEEDS:
            cluster = tangled_cluster(seed)
            subjects = list(cluster.resources) if event == "start" else ["pve0"]
            yield model.forecast(cluster, **{event: subjects}).as_dict()

    ours = list(answers())
    monkeypatch.setattr(model, "Rounds", EveryResourceInEveryPass)
    assert ours == list(answers())
    assert "max_moves" not in {answer["reason"] for answer in ours}


def test_losses_that_share_work_are_those_played_alone():
    for seed in SEEDS:
        cluster = tangled_cluster(seed)
        for name, loss in model.lose_each(cluster).items():
            alone = model.forecast(cluster, lose=[name], balancer=False)
            assert (loss.as_dict(), loss.after) == (alone.as_dict(), alone.after), seed


def test_the_order_of_a_snapshot_decides_nothing():
    for seed in SEEDS:
        cluster = tangled_cluster(seed)
        keys = ("nodes", "guests", "resources", "rules")
        backwards = {key: dict(reversed(getattr(cluster, key).items())) for key in keys}
        ours, theirs = (model.forecast(one) for one in (cluster, replace(cluster, **backwards)))
        assert ours.as_dict() == theirs.as_dict(), seed
