"""Each pair of writing playbooks, switched at request boundaries as a seed decides.

EVENKEEL_SCHEDULES sets how many schedules each pair gets, and EVENKEEL_FIRST_SCHEDULE the first.
"""

import copy
import os
import random
import shutil
import threading
from functools import cache
from itertools import combinations_with_replacement
from unittest import mock

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.write import (
    lock_members,
)
from support.drains import undrain
from support.interleaving import Stage
from support.overlap_witness import Witness
from support.overlap_workflows import OLD_TABS, PASTS, WORKFLOWS, cluster, stale_tab

FIRST = int(os.environ.get("EVENKEEL_FIRST_SCHEDULE") or 0)
SEEDS = range(FIRST, FIRST + int(os.environ.get("EVENKEEL_SCHEDULES") or 5))
PAIRS = list(combinations_with_replacement(WORKFLOWS, 2))
# Seconds. Proxmox gives a request up after 30.
STALLS = (0, 0, 10, 30)
FROZEN = 200  # a controller that was suspended


@pytest.fixture(scope="module")
def explore(tmp_path_factory):
    root = tmp_path_factory.mktemp("overlap")

    @cache
    def after(past):
        """The lab and the files as that past leaves them."""
        directory = tmp_path_factory.mktemp("past")
        with Stage(cluster(), directory) as stage:
            for work in PASTS[past]:
                actor = stage.alone(work)
                assert not actor.outcome.startswith("failed"), actor.outcome
        return stage

    def stage_after(past):
        earlier, directory = after(past), root / "now"
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(earlier.directory, directory)
        stage = Stage(cluster(), directory)
        memo = {id(earlier.simulation.stop_asked): threading.Event()}
        stage.simulation = copy.deepcopy(earlier.simulation, memo)
        stage.actors = list(earlier.actors)
        return stage

    @cache
    def length(work, past, is_meant_for_it):
        """How many requests and writes it makes when it is alone."""
        with stage_after(past) as stage:
            actor = stage.alone(work)
        # Or its schedules would prove nothing.
        assert actor.outcome == "ok" or not is_meant_for_it, actor.outcome
        return actor.requests, max(1, actor.writes)

    def run(names, seed):
        chance = random.Random(f"{names} {seed}")
        ways = [chance.choice(WORKFLOWS.get(name) or [(stale_tab, [])]) for name in names]
        shared = [past for past in ways[0][1] if past in ways[1][1]]
        past = chance.choice(shared * 2 + ways[0][1] + ways[1][1])
        lengths = [length(work, past, past in pasts) for work, pasts in ways]
        with stage_after(past) as stage:
            return _play(stage, names, [work for work, _pasts in ways], lengths, chance), past

    return run


def _script(actor, chance, length, dies):
    requests, writes = length
    # Most races are next to a write, and writes are few.
    at_write = {chance.randint(1, writes): chance.choice(STALLS) for _point in range(3)}
    at_request = {chance.randint(1, requests): chance.choice(STALLS) for _point in range(2)}
    last_write, eagerness = chance.randint(1, writes), chance.choice((0, 0.05, 0.5))

    frozen_at = chance.choice((None, None, chance.randint(1, requests)))
    if actor.name != "tab":
        actor.unanswered = chance.choice((None, None, chance.randint(1, writes)))

    def script(request):
        is_write = request.method != "GET"
        if actor.requests == frozen_at and not is_write:
            return FROZEN, None, False
        stall = at_write.get(actor.writes) if is_write else at_request.get(actor.requests)
        if stall is None and chance.random() < eagerness:
            stall = 0
        pauses = (stall, None) if chance.random() < 0.7 else (None, stall)
        return *pauses, dies and is_write and actor.writes == last_write

    return script


def _play(stage, names, works, lengths, chance):
    witness = stage.witness = Witness(stage)
    on, notes = witness.options()
    stage.old_notes = chance.choice(OLD_TABS)
    actors = [stage.actor(name, machine=chance.choice((0, 0, 1))) for name in names]
    victim = chance.choice([*(one for one in actors if one.name != "tab"), None, None])
    for actor, length in zip(actors, lengths, strict=True):
        actor.script = _script(actor, chance, length, dies=actor is victim)
    first, second = chance.sample(range(2), 2)
    # The second begins at some write of the first, which is then held up.
    begins_at, held = chance.randint(0, lengths[first][1]), actors[first].script
    actors[second].wakes_at = float("inf") if begins_at else 0

    def releasing(request):
        before, after, dies = held(request)
        if actors[second].wakes_at == float("inf") and (actors[first].writes >= begins_at or dies):
            actors[second].wakes_at, before = stage.now, chance.choice(STALLS)
        return before, after, dies

    def first_work(actor):
        try:
            works[first](actor)
        finally:
            actors[second].wakes_at = min(actors[second].wakes_at, stage.now + 30)

    actors[first].script = releasing
    stage.play({actors[first]: first_work, actors[second]: works[second]})
    outcomes = [f"{one.name} on {one.machine[-1]}: {one.outcome}" for one in actors]
    if witness.tab_was_saved:
        _after_the_tab(witness, actors[0], on)
    else:
        _afterwards(stage, witness, actors, on or "pause" in notes)
    return [f"{fault} {outcomes}" for fault in witness.faults]


def _after_the_tab(witness, actor, was_on):
    """What earlier or dead runs had noted is lost. What this run did is not."""
    on, notes = witness.options()
    is_guards = notes.get("pause", {}).get("owner") == "guard"  # the tab's, which `guard` ends
    if was_on and actor.outcome == "ok" and not (on or is_guards):
        witness.faults.append("2: the balancer stays off")


def _afterwards(stage, witness, actors, was_on):
    names, died = {one.name for one in actors}, any(one.killed for one in actors)
    if not died:
        witness.check_stop_stands()
        if "evenkeel-lock" in str(witness.get("/cluster/ha/rules")):
            witness.faults.append("9: the lock is left by runs that ended")
    for machine in sorted({int(one.machine, 16) for one in stage.actors}):
        cleaner = stage.alone(lambda actor: actor.recover(), "recover", machine=machine)
        if cleaner.outcome != "ok":
            witness.faults.append(f"9: recover {cleaner.outcome}")
    if "drained" in witness.options()[1]:
        cleaner = stage.alone(lambda actor: undrain(actor, "all"), "drain", machine=1)
        if cleaner.outcome != "ok":
            witness.faults.append(f"9: undrain {cleaner.outcome}")
    witness.check_stop_stands()
    on, notes = witness.options()
    left = {"window", "node-work", "claims", "drained"} & notes.keys()
    left |= {row["rule"] for row in witness.get("/cluster/ha/rules")}
    ha = stage.simulation.stack.status
    left |= {"disarmed"} if ha.disarm else set()
    left |= {node for node, state in ha.node_status.items() if state != "online"}
    left |= {sid for sid, guest in stage.simulation.world.guests.items() if not guest.running}
    if left:
        witness.faults.append(f"9: recover leaves {sorted(left)}")
    guarded = notes.get("pause", {}).get("owner") == "guard"
    if was_on and not (on or guarded) and not names & {"stop", "rollout", "rollback", "drill"}:
        witness.faults.append("2: the balancer stays off")


@pytest.mark.parametrize("names", PAIRS, ids="+".join)
def test_any_two_runs(explore, names):
    results = {seed: explore(names, seed) for seed in SEEDS}
    assert {seed: result for seed, result in results.items() if result[0]} == {}


@pytest.mark.parametrize("name", ["window", "rolling", "rollout", "rebalance", "drill"])
def test_a_run_beside_a_stale_tab(explore, name):
    results = {seed: explore((name, "tab"), seed) for seed in SEEDS}
    assert {seed: result for seed, result in results.items() if result[0]} == {}


@pytest.mark.parametrize(
    ("names", "promise"), [(("window", "guard"), "3"), (("guard", "stop"), "5")], ids=["3", "5"]
)
def test_without_the_lock_the_promises_are_broken(explore, names, promise):
    refuse = mock.Mock(side_effect=lock_members.NoLockError(""))
    with mock.patch.object(lock_members, "_check_possible", refuse):
        faults = (fault for seed in range(300) for fault in explore(names, seed)[0])
        assert any(fault.startswith(promise) for fault in faults)
