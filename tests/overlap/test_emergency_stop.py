"""It works whenever the datacenter options do, and once it has succeeded it stands."""

import pytest

from support.interleaving import dying_at, stalling_at
from support.lab import AUDITOR
from support.overlap_workflows import (
    POLICY,
    apply,
    guard_pauses,
    guard_resumes,
    rolling,
    stale_tab,
    stop,
)

FULL = ("x" * 99 + "\n") * 655
OPTIONS = "PUT /cluster/options"


def is_on(stage):
    return stage.cluster().crs.auto_rebalance


def rule_names(stage):
    return [row["rule"] for row in stage.get("/cluster/ha/rules")]


def stop_with(stage, privileges):
    token = stage.token(privileges) if privileges else {}
    return lambda actor: actor.module("rollout_rollback", to="balancer", **token)


def later(work, seconds=10):
    return lambda actor: (actor.lab.pause(seconds), work(actor))


@pytest.mark.parametrize("privileges", [[], [*AUDITOR, "Sys.Modify"], ["Sys.Audit", "Sys.Modify"]])
@pytest.mark.parametrize(
    "path", ["/cluster/ha", "/cluster/status", "/cluster/resources", "/nodes", "/access", "full"]
)
def test_it_needs_only_the_options(stage, path, privileges):
    work = stop_with(stage, privileges)
    if path == "full":
        stage.put("/cluster/options", description=FULL)
    else:
        stage.event(f"fault refuse method=GET path={path} times=always")
    assert stage.alone(work).outcome == "ok"
    stage.event("faults-end")
    stored = stage.get("/cluster/options")
    assert not is_on(stage)
    assert (stored["description"] == FULL) if path == "full" else "emergency-stop" in str(stored)
    assert stored["crs"]["ha"] == "dynamic"


def test_it_does_not_report_a_crs_that_it_cannot_read_as_off(stage):
    assert "lacks Sys.Audit" in stage.alone(stop_with(stage, ["Sys.Modify"])).outcome


@pytest.mark.parametrize("privileges", [[], [*AUDITOR, "Sys.Modify"]])
def test_it_ends_a_pause_even_when_the_notes_are_full(stage, privileges):
    stage.alone(guard_pauses)
    noted = stage.get("/cluster/options")["description"]
    stage.put("/cluster/options", description=FULL[: 65535 - len(noted)] + "\n" + noted)
    assert stage.alone(stop_with(stage, privileges)).outcome == "ok"
    stage.alone(guard_resumes)
    assert not is_on(stage)


def test_it_stands_when_the_holder_of_the_lock_writes_later(stage):
    stage.alone(guard_pauses)
    guard, stopper = stage.actor("guard", machine=1), stage.actor("stop")
    seen = []
    stage.play(
        {
            guard: stalling_at(OPTIONS, 30, guard_resumes),
            stopper: lambda actor: (stop(actor), seen.append(stage.now)),
        }
    )
    assert (guard.outcome, stopper.outcome, seen) == ("ok", "ok", [10])
    assert (is_on(stage), rule_names(stage)) == (False, [])
    assert list(stage.cluster().notes.entries) == ["emergency-stop"]


def test_whoever_takes_a_dead_holders_lock_makes_the_stop_again(stage):
    stage.alone(guard_pauses)
    guard, stopper = stage.actor("guard"), stage.actor("stop")
    stage.play({guard: dying_at(OPTIONS, guard_resumes, after=30), stopper: stop})
    stage.alone(guard_resumes)
    assert (is_on(stage), rule_names(stage)) == (False, [])


def test_a_second_stop_binds_the_run_that_was_allowed_to_lift_the_first(stage):
    stage.alone(stop)
    lifting, stopper = stage.actor("apply"), stage.actor("stop")
    stage.play({lifting: stalling_at("PUT /cluster/ha/resources", 30, apply), stopper: stop})
    assert (lifting.outcome, is_on(stage)) == ("ok", False)
    assert "after this run began" in " ".join(lifting.warned)
    assert stage.alone(apply).outcome == "ok"
    assert is_on(stage)


def test_it_binds_a_run_that_had_not_read_the_cluster_yet_and_any_module(stage):
    early, stopper = stage.actor("early"), stage.actor("stop")
    switch_on = later(lambda actor: actor.module("crs", auto_rebalance=True))
    stage.play({early: switch_on, stopper: stop})
    assert "since this run began" in early.outcome
    assert not is_on(stage)


def test_a_run_may_lift_its_own_stop(stage):
    lift = {"policy": POLICY, "balancer_on": True}
    stage.alone(lambda actor: (stop(actor), actor.module("policy_apply", **lift)))
    assert is_on(stage)


def test_a_stale_tab_does_not_bring_back_the_pause_that_it_ended(stage):
    roller, stopper = stage.actor("rolling"), stage.actor("stop")
    stage.play({roller: rolling, stopper: later(lambda actor: (stop(actor), stale_tab(actor)))})
    assert (roller.outcome, is_on(stage), rule_names(stage)) == ("ok", False, [])
    assert list(stage.cluster().notes.entries) == ["emergency-stop"]
