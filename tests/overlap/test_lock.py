"""The lock: who may take it over and when, who does without, and that nobody sees it."""

import os

import pytest

from support.clusters import enrolled, node, snapshot
from support.interleaving import dying_at, stalling_at
from support.lab import AUDITOR
from support.overlap_workflows import CRS, GUESTS, POLICY, guard_pauses, rollout

OPTIONS = "PUT /cluster/options"


def margin(value, **options):
    return lambda actor: actor.module("crs", margin=value, **options)


def rules(stage):
    return {row["rule"]: row for row in stage.get("/cluster/ha/rules")}


@pytest.mark.parametrize("machine", [0, 1], ids=["here", "elsewhere"])
@pytest.mark.parametrize("value", [15, 20], ids=["nothing to write", "a write"])
def test_a_killed_runs_lock_delays_the_next_by_under_a_minute(stage, machine, value):
    stage.alone(dying_at(OPTIONS, margin(15)), machine=machine)
    assert list(rules(stage)) == ["evenkeel-lock"]
    stage.event("clock-jump pve1 86400", "clock-jump pve2 -86400")
    began = stage.now
    assert stage.alone(margin(value)).outcome == "ok"
    assert 45 <= stage.now - began <= 60
    assert (rules(stage), stage.cluster().crs.margin) == ({}, value)


def test_the_waits_for_a_dead_claim_and_a_dead_lock_do_not_add_up(stage):
    stage.alone(dying_at(OPTIONS, rollout, nth=2), machine=1)
    began, writes = stage.simulation.world.now, len(stage.changes())
    assert stage.alone(lambda actor: rollout(actor, last=3)).outcome == "ok"
    assert 45 <= stage.changes()[writes]["time"] - began <= 60


@pytest.mark.parametrize(("timeout", "waited"), [("", 60), ("2m", 120)])
def test_a_holder_that_lives_is_never_taken_over(stage, timeout, waited):
    os.environ["EVENKEEL_LOCK_TIMEOUT"] = timeout
    slow, other = stage.actor("slow"), stage.actor("other")
    ends = []

    def waiting(actor):
        try:
            margin(20)(actor)
        finally:
            ends.append(stage.now)

    stage.play({slow: stalling_at(OPTIONS, 200, guard_pauses), other: waiting})
    assert (slow.outcome, ends) == ("ok", [waited])
    assert f"held by the run with process {os.getpid()} on this machine" in other.outcome
    assert (rules(stage), stage.cluster().crs.margin) == ({}, 10)


def test_a_holder_that_was_taken_over_neither_writes_nor_deletes(stage):
    frozen, other = stage.actor("frozen", machine=1), stage.actor("other")
    stage.play(
        {
            frozen: stalling_at("GET /cluster/options", 70, margin(15), nth=2),
            other: stalling_at(OPTIONS, 30, lambda actor: actor.module("crs", hold_duration=9)),
        }
    )
    crs = stage.cluster().crs
    assert (frozen.outcome, other.outcome) == ("ok", "ok")
    assert (crs.margin, crs.hold_duration, rules(stage)) == (15, 9, {})


def test_a_run_that_writes_nothing_never_takes_it(stage):
    stage.alone(margin(15))
    written = len(stage.writes())
    stage.alone(margin(15))
    stage.alone(margin(20, check=True))
    stage.alone(lambda actor: actor.recover())
    assert len(stage.writes()) == written


def test_no_finding_export_prune_or_snapshot_shows_it(stage, tmp_path):
    stage.alone(dying_at(OPTIONS, margin(15)))

    def look(actor):
        results = [
            actor.module("cluster_info"),
            actor.module("cluster_audit", tune=False),
            actor.module("policy_export"),
            actor.module("policy_apply", check=True, policy={**POLICY, "rules": []}, prune=True),
        ]
        files = [path.read_text() for path in actor.output.rglob("*") if path.is_file()]
        assert files
        assert "evenkeel-lock" not in str([results, files, actor.said])

    assert stage.alone(look).outcome == "ok"
    assert list(rules(stage)) == ["evenkeel-lock"]


@pytest.mark.parametrize("name", ["evenkeel-lock", "evenkeel-stop-1"])
def test_a_policy_cannot_take_its_name(stage, name):
    actor = stage.alone(lambda actor: actor.module("ha_rule", name=name, state="absent"))
    assert "kept for this collection" in actor.outcome


AVOID = {"rule": "avoid", "type": "node-affinity", "affinity": "negative", "nodes": "pve3"}
MIXED = [node("pve1", version="9.2.5"), node("pve2", version="9.2.6"), "pve3"]


@pytest.mark.parametrize(
    ("keys", "privileges", "cause"),
    [
        ({}, ["Sys.Modify"], "lacks Sys.Console"),
        ({"nodes": [node(f"pve{n}", version="8.4.1") for n in (1, 2, 3)]}, [], "VE 8"),
        ({"lab": {"events": ["legacy-group old pve1 101"]}}, [], "groups have not been migrated"),
        ({"nodes": MIXED, "rules": [{**AVOID, "resources": "vm:100"}]}, [], "before 9.2.6"),
        ({"resources": []}, [], None),
    ],
    ids=["token", "version 8", "groups", "older node", "no resource"],
)
def test_where_it_cannot_be_had_the_run_says_so_once_and_writes(
    open_stage, keys, privileges, cause
):
    stage = open_stage(snapshot(GUESTS, **{"resources": enrolled(GUESTS), **keys}))
    token = stage.token([*AUDITOR, *privileges]) if privileges else {}
    before = stage.cluster().rules

    def twice(actor):
        for value in (True, False):
            assert actor.module("crs", rebalance_on_start=value, **token)["changed"]

    actor = stage.alone(twice)
    assert actor.outcome == "ok"
    assert [cause in text for text in actor.warned] == [True] * bool(cause)
    assert stage.cluster().rules == before


def test_a_run_that_cannot_take_it_waits_while_it_sees_it(open_stage):
    stage = open_stage(snapshot(GUESTS, resources=enrolled(GUESTS), crs=CRS))
    token = stage.token([*AUDITOR, "Sys.Modify"])
    slow, weak = stage.actor("slow"), stage.actor("weak", machine=1)
    stage.play({slow: stalling_at(OPTIONS, 30, guard_pauses), weak: margin(20, **token)})
    cluster = stage.cluster()
    assert (cluster.crs.margin, cluster.crs.auto_rebalance) == (20, False)
    assert list(cluster.notes.entries) == ["pause"]


def test_a_run_that_cannot_remove_a_dead_lock_waits_for_it_only_once(stage):
    stage.alone(dying_at(OPTIONS, margin(15)))
    token, began = stage.token([*AUDITOR, "Sys.Modify"]), stage.now

    def tasks(actor):
        for value in (20, 25, 30):
            margin(value, **token)(actor)

    assert stage.alone(tasks).outcome == "ok"
    assert 45 <= stage.now - began <= 60
    assert stage.cluster().crs.margin == 30
