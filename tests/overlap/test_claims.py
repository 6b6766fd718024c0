"""Windows, drains and pauses beside other runs, and beside people."""

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.claims import CONFLICTS
from support.interleaving import dying_at, stalling_at
from support.overlap_workflows import (
    NODE,
    cancelled,
    drill,
    guard_pauses,
    guard_resumes,
    rebalance,
    recover,
    rollback,
    rolling,
    rollout,
    stale_tab,
    window,
)

DISARM, ARM = "/cluster/ha/status/disarm-ha", "/cluster/ha/status/arm-ha"


def is_as_before(stage):
    cluster = stage.cluster()
    return cluster.crs.auto_rebalance and not (cluster.disarmed or cluster.notes.entries)


def with_tasks(tasks, work=lambda actor: actor.window()):
    def run(actor):
        actor.at["work"] = lambda: tasks(actor)
        work(actor)

    return run


def test_a_conflict_holds_both_ways():
    pairs = {(kind, other) for kind, others in CONFLICTS.items() for other in others}
    assert pairs == {(other, kind) for kind, other in pairs}


def test_a_second_window_waits_a_minute_and_names_the_owner(stage):
    first, second = stage.actor("first", machine=1), stage.actor("second")
    stage.play({first: with_tasks(lambda _actor: stage.pause(3600)), second: window})
    assert "maintenance_window, which may still be running on another machine" in second.outcome
    assert f"recover_run={first.id}" in second.outcome
    assert (first.outcome, is_as_before(stage)) == ("ok", True)


def test_tasks_wait_out_an_order_to_arm_that_is_still_in_the_queue(stage):
    stage.post(DISARM, **{"resource-mode": "freeze"})
    stage.rounds(3)
    stage.post(ARM)
    states = []

    def tasks(_actor):
        for _round in range(4):
            states.append(stage.simulation.stack.status.disarm.state)
            stage.pause(10)

    assert stage.alone(with_tasks(tasks)).outcome == "ok"
    assert states == ["disarmed"] * 4


@pytest.mark.parametrize("work", [lambda actor: actor.window(), lambda actor: actor.roll([NODE])])
@pytest.mark.parametrize("saved", ["", "Switch swapped in rack 4\n"])
def test_a_run_undoes_its_work_after_a_stale_tab(stage, work, saved):
    stage.post("/cluster/ha/resources", sid="vm:102")
    stage.rounds(3)

    def save(_actor):
        stage.send("PUT", "/cluster/options", {"description": saved})

    assert stage.alone(with_tasks(save, work)).outcome == "ok"
    assert is_as_before(stage)
    assert stage.get("/cluster/options").get("description", "") == saved
    assert all(node.online for node in stage.cluster().nodes.values())


def test_the_last_window_out_arms_for_the_one_that_disarmed(stage):
    outer, inner = stage.actor("outer"), stage.actor("inner", machine=1)
    states = []

    def long_tasks(_actor):
        for _round in range(30):
            states.append(stage.simulation.stack.status.disarm is not None)
            stage.pause(10)

    stage.play(
        {
            outer: with_tasks(lambda actor: (stale_tab(actor), stage.pause(100))),
            inner: lambda actor: (stage.pause(80), with_tasks(long_tasks)(actor)),
        }
    )
    assert "STILL DISARMED" in outer.outcome
    assert (inner.outcome, all(states), is_as_before(stage)) == ("ok", True, True)


def test_arm_closes_a_window_that_stood_but_not_one_that_opens_meanwhile(stage):
    rack = {"across_runs": True, "timeout": 300}
    stage.alone(
        lambda a: a.module("maintenance_window", state="open", resource_mode="freeze", **rack)
    )
    arming, worker = stage.actor("arm"), stage.actor("window")

    def arm(actor):
        actor.module("maintenance_window", state="closed", **rack)

    stage.play({arming: arm, worker: with_tasks(lambda _actor: stage.pause(200))})
    assert "being worked on by maintenance_window" in arming.outcome
    assert stage.cluster().disarmed

    arming, worker = stage.actor("arm"), stage.actor("window")
    stage.play(
        {
            worker: with_tasks(lambda _actor: stage.pause(200)),
            arming: lambda actor: (stage.pause(100), arm(actor)),
        }
    )
    assert "This closes the window of" in " ".join(arming.warned)
    assert (arming.outcome, worker.outcome, is_as_before(stage)) == ("ok", "ok", True)


def test_guard_does_not_hand_its_pause_to_recover(stage):
    stage.alone(guard_pauses)
    stage.alone(cancelled(lambda actor: actor.roll([NODE], remaining_guests="migrate")))
    recovering, guard = stage.actor("recover"), stage.actor("guard")
    stage.play(
        {
            recovering: stalling_at("POST /lab/shell", 30, recover),
            guard: lambda actor: (stage.pause(50), guard_resumes(actor)),
        }
    )
    assert (recovering.outcome, guard.outcome, is_as_before(stage)) == ("ok", "ok", True)


def test_guard_hands_its_pause_to_rolling_work_which_ends_it(stage):
    stage.alone(guard_pauses)
    roller, guard = stage.actor("rolling"), stage.actor("guard")

    def resume(actor):
        stage.pause(20)
        guard_resumes(actor)
        assert not stage.simulation.world.crs.auto_rebalance

    stage.play({roller: rolling, guard: resume})
    assert is_as_before(stage)


def test_recover_ends_the_pause_of_a_rebalance_that_died_elsewhere(stage):
    stage.alone(dying_at("POST /cluster/ha/resources", rebalance), machine=1)
    assert not stage.cluster().crs.auto_rebalance
    began = stage.now
    assert stage.alone(recover).outcome == "ok"
    assert is_as_before(stage)
    assert 45 <= stage.now - began <= 60


def test_a_claim_that_is_renewed_does_not_lapse(stage):
    stage.event("migrate-hangs all", "after 20 migrate-works all")
    mover, other = stage.actor("rebalance", machine=1), stage.actor("window")
    stage.play({mover: rebalance, other: lambda actor: (stage.pause(10), window(actor))})
    assert "being worked on by rebalance" in other.outcome
    assert is_as_before(stage)


def test_the_rollback_drill_keeps_what_others_note_meanwhile(stage):
    stage.alone(rollout)
    line = '- from-a-later-release: `{"since": 1}`\n'

    def note(actor):
        while '"step": 3' not in (text := stage.get("/cluster/options")["description"]):
            assert driller.alive, driller.outcome
            stage.pause(10)
        stage.send(
            "PUT", "/cluster/options", {"description": text.replace("\n- ", f"\n{line}- ", 1)}
        )

    driller, other = stage.actor("drill"), stage.actor("other")
    stage.play({driller: lambda actor: drill(actor, "rollback"), other: note})
    assert driller.outcome == "ok"
    assert sorted(stage.cluster().notes.entries) == ["finished-rollout", "from-a-later-release"]


def test_the_rollback_drill_keeps_a_pin_that_guard_sets_meanwhile(stage):
    stage.alone(rollout)
    stage.event("migrate-fails all")
    stage.alone(lambda actor: actor.module("crs", threshold=10, margin=1))
    stage.rounds(30)
    stage.alone(lambda actor: actor.module("crs", threshold=100))
    stage.rounds(6)
    pins = []

    def guard(actor):
        while '"step": 3' not in stage.get("/cluster/options")["description"]:
            assert driller.alive, driller.outcome
            stage.pause(10)
        pins.extend(actor.module("balancer_guard", policy={})["pinned"])

    driller, guarding = stage.actor("drill"), stage.actor("guard")
    stage.play({driller: lambda actor: drill(actor, "rollback"), guarding: guard})
    assert (driller.outcome, guarding.outcome) == ("ok", "ok")
    assert [sid for sid, one in stage.cluster().resources.items() if one.pinned] == pins != []


def test_a_run_whose_claim_may_have_lapsed_puts_nothing_back_and_fails(stage):
    stage.alone(lambda actor: rollout(actor, last=4))
    frozen, other = stage.actor("rollout", machine=1), stage.actor("rollback")
    stage.play(
        {
            frozen: stalling_at(
                "GET /cluster/ha/resources/", 300, lambda actor: rollout(actor, last=5)
            ),
            other: lambda actor: (stage.pause(10), rollback(actor)),
        }
    )
    assert (frozen.outcome[:6], other.outcome) == ("failed", "ok")
    assert stage.cluster().notes.entries == {}


def test_a_tab_saved_just_after_a_window_has_claimed_is_no_outer_window(stage):
    stage.alone(cancelled(lambda actor: actor.window()))
    opening, tab = stage.actor("window"), stage.actor("tab")
    puts = iter([0])

    def held_after_its_first_write(actor):
        actor.script = lambda request: (
            None,
            next(puts, None)
            if (request.method, request.path) == ("PUT", "/cluster/options")
            else None,
            False,
        )
        actor.window()

    stage.play({opening: held_after_its_first_write, tab: stale_tab})
    assert (opening.outcome, is_as_before(stage)) == ("ok", True)
