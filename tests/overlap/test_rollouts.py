"""A rollout with lost notes, a full disk, a namesake cluster, or thousands of scattered ids."""

import errno
import json
import os
import random
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.evenkeel.pve.plugins.module_utils._api.config import DESCRIPTION_LIMIT
from ansible_collections.evenkeel.pve.plugins.module_utils._model.id_ranges import (
    pack_ids,
    unpack_ids,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import (
    Notes,
    Pins,
    Window,
    write_notes,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._workflows.maintenance import (
    window_guests,
)
from support.clusters import GIB, enrolled, node, snapshot, vm
from support.interleaving import stalling_at
from support.overlap_workflows import CRS, GUESTS, POLICY, apply, rollback, rollout, stale_tab
from support.rollouts import take_steps

EAGER = {
    **POLICY,
    "crs": {"auto_rebalance": True, "threshold": 10, "margin": 1},
    "rollout": {"pilot": [100], "observe": "10m"},
}


def steps(span, policy=POLICY, **options):
    options = {"wait": True, "tune": False, "timeout": 300, **options}
    return lambda actor: take_steps(actor.module, policy=policy, steps=span, **options)


def pinned(stage):
    return sorted(sid for sid, one in stage.cluster().resources.items() if one.pinned)


def configuration(stage):
    cluster = stage.cluster()
    return cluster.crs, cluster.resources, cluster.rules


@pytest.mark.parametrize("span", ["1-3", "1-5", "1-6"])
def test_pins_are_lifted_although_their_note_was_lost_but_not_somebody_elses(open_stage, span):
    own = [{"sid": "vm:101", "auto-rebalance": 0}]
    stage = open_stage(snapshot(GUESTS, resources=own, crs=CRS))
    stage.alone(steps(span))
    stage.alone(stale_tab)
    assert stage.alone(steps("")).outcome == "ok"
    assert "finished-rollout" in stage.cluster().notes.entries
    assert pinned(stage) == ["vm:101"]


def test_an_earlier_rollouts_note_from_a_stale_tab_does_not_end_the_present_one(stage):
    stage.alone(steps(""))
    finished = stage.get("/cluster/options")["description"]
    stage.alone(rollback)
    stage.alone(steps("1-5"))
    stage.old_notes = finished
    stage.alone(stale_tab)
    assert "Delete the line `finished-rollout`" in stage.alone(steps("")).outcome
    stage.old_notes = "\n".join(
        line for line in finished.splitlines() if "finished-rollout" not in line
    )
    stage.alone(stale_tab)
    assert (stage.alone(steps("")).outcome, pinned(stage)) == ("ok", [])


def test_a_rollback_and_apply_need_not_wait_for_an_observation(stage):
    before = configuration(stage)
    slow = {**POLICY, "rollout": {"pilot": [100], "observe": "30m"}}
    watching, other = stage.actor("rollout"), stage.actor("rollback", machine=1)

    def meanwhile(actor):
        stage.pause(300)
        actor.module("policy_apply", policy={"resources": [{"guests": 100, "comment": "x"}]})
        actor.module("policy_apply", policy={"resources": [{"guests": 100, "comment": ""}]})
        rollback(actor)

    stage.play({watching: steps("", slow), other: meanwhile})
    assert "rolled it back" in watching.outcome
    assert (other.outcome, configuration(stage)) == ("ok", before)


@pytest.mark.parametrize("done", ["1-5", "1-6"])
def test_a_guest_that_apply_enrols_beside_the_last_steps_keeps_no_pin(stage, done):
    stage.alone(steps(done))
    applying, rolling_out = stage.actor("apply"), stage.actor("rollout")
    enrolling = stalling_at("POST /cluster/ha/resources", 30, apply)
    stage.play({applying: enrolling, rolling_out: rollout})
    assert (applying.outcome, rolling_out.outcome, pinned(stage)) == ("ok", "ok", [])
    assert "vm:103" in stage.cluster().resources


def test_with_a_full_disk_a_breach_switches_the_balancer_off_and_is_reported(stage):
    stage.event("migrate-fails all")
    stage.alone(steps("1-5", EAGER, wait=False))
    stage.rounds(30)
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with mock.patch.object(Path, "replace", side_effect=full):
        actor = stage.alone(steps("", EAGER, wait=False))
    assert "The indicators do not hold, so the balancer is now off" in actor.outcome
    assert "No space left on device" in " ".join(actor.warned)
    assert not stage.cluster().crs.auto_rebalance
    assert "vm:100" in pinned(stage)


@pytest.mark.parametrize("trouble", ["damaged", "forbidden"])
def test_a_state_that_cannot_be_read_does_not_keep_the_balancer_on_in_a_breach(stage, trouble):
    before = configuration(stage)
    stage.event("migrate-fails all")
    stage.alone(steps("1-5", EAGER, wait=False))
    path = stage.directory / "out" / "demo" / "state.json"
    kept = path.read_text()
    path.write_text("{")

    def stat(asked, real=Path.stat, **options):
        if asked == path and trouble == "forbidden":
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return real(asked, **options)

    with mock.patch.object(Path, "stat", stat):
        calm = stage.alone(steps("", EAGER, wait=False))
        assert str(path) in calm.outcome
        assert stage.cluster().crs.auto_rebalance
        stage.rounds(30)
        breached = stage.alone(steps("", EAGER, wait=False))
    assert "The indicators do not hold, so the balancer is now off" in breached.outcome
    assert str(path) in breached.outcome
    assert not stage.cluster().crs.auto_rebalance
    assert "vm:100" in pinned(stage)
    assert path.read_text() == "{"
    path.write_text(kept)
    assert (stage.alone(rollback).outcome, configuration(stage)) == ("ok", before)


@pytest.mark.parametrize("step", [1, 2, 3])
def test_a_rollout_that_was_overtaken_leaves_the_others_state_alone(stage, step):
    before = configuration(stage)
    slow, quick = stage.actor("slow"), stage.actor("quick")
    quick.wakes_at = 10
    path, states = stage.directory / "out" / "demo" / "state.json", []

    def overtaken(actor):
        def take(number):
            return lambda actor: actor.module("rollout_step", policy=POLICY, step=number)

        for earlier in range(1, step):
            take(earlier)(actor)
        stalling_at("GET /cluster/ha/resources", 600, take(step), nth=2)(actor)

    def overtaking(actor):
        steps("")(actor)
        states.append(path.read_text())

    stage.play({slow: overtaken, quick: overtaking})
    assert (quick.outcome, states) == ("ok", [path.read_text()])
    assert (stage.alone(rollback).outcome, configuration(stage)) == ("ok", before)


def test_a_state_is_used_only_on_its_own_cluster(open_stage):
    staging = open_stage()
    staging.alone(rollout)
    state = staging.directory / "out" / "demo" / "state.json"
    production = open_stage()
    production.alone(lambda actor: actor.module("policy_apply", policy=POLICY))
    for options in ({"output_dir": str(state.parents[1])}, {"rollout_state": state.read_text()}):
        written = len(production.writes())
        refused = production.alone(
            lambda a, options=options: a.module("rollout_rollback", **options)
        )
        assert "evenkeel_same_cluster=true" in refused.outcome
        assert len(production.writes()) == written


def test_a_report_shows_no_section_of_a_namesake(open_stage, tmp_path):
    def sections_after(module):
        open_stage().alone(lambda actor: actor.module(module, output_dir=str(tmp_path)))
        return json.loads((tmp_path / "demo" / "report.json").read_text())["times"].keys()

    assert sections_after("balancer_guard") == {"guard"}
    assert sections_after("cluster_audit") == {"assessment"}


@pytest.mark.parametrize("way", ["vouched", "of the last release"])
def test_a_state_opens_after_a_new_ca_if_vouched_for_or_without_one(stage, way):
    before = configuration(stage)
    stage.alone(rollout)
    stage.event("ca-replaced")
    assert "this cluster's CA differs" in stage.alone(rollback).outcome
    path = stage.directory / "out" / "demo" / "state.json"
    if way == "vouched":
        os.environ["EVENKEEL_SAME_CLUSTER"] = "yes"
    else:
        kept = json.loads(path.read_text())
        path.write_text(
            json.dumps({k: v for k, v in kept.items() if k not in ("identity", "pins")})
        )
    assert stage.alone(rollback).outcome == "ok"
    assert configuration(stage) == before


@given(st.integers(0, 3000), st.sampled_from([3100, 10**5, 999_999_999]), st.randoms())
def test_any_ids_come_back_as_they_were_packed(size, highest, chance):
    vmids = random.Random(chance.random()).sample(range(100, highest), size)
    assert unpack_ids(pack_ids(vmids)) == set(vmids)


def test_a_window_on_5000_scattered_ids_fits_beside_their_pins():
    names = [f"pve{number}" for number in range(1, 33)]
    vmids = random.Random(0).sample(range(100_000_000, 999_999_999), 5000)
    guests = [vm(vmid, names[index % 32]) for index, vmid in enumerate(vmids)]
    cluster = parse_snapshot(snapshot(guests, names, resources=enrolled(guests)))
    running = window_guests.running_by_node(cluster)
    assert unpack_ids(running["pve1"]) == set(vmids[::32])
    notes = Notes().put(Pins(pack_ids(vmids))).put(Window(running=running))
    assert len(write_notes("", notes)) < DESCRIPTION_LIMIT - 10_000


@pytest.mark.slow
def test_a_rollout_of_5000_guests_with_scattered_ids(open_stage):
    names = [f"pve{number}" for number in range(1, 17)]
    vmids = random.Random(0).sample(range(100_000_000, 999_999_999), 5000)
    guests = [vm(vmid, names[index % 16]) for index, vmid in enumerate(vmids)]
    nodes = [node(name, maxcpu=512, maxmem=4096 * GIB) for name in names]
    stage = open_stage(snapshot(guests, nodes, resources=enrolled(guests[:1]), crs=CRS))
    text = "x" * 20_000 + "\n"
    stage.put("/cluster/options", description=text)
    policy = {**POLICY, "resources": ["all"], "rollout": {"observe": "10s"}}
    assert stage.alone(steps("", policy)).outcome == "ok"
    assert (len(stage.cluster().resources), pinned(stage)) == (5000, [])
    assert stage.get("/cluster/options")["description"].startswith(text)
