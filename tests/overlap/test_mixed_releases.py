"""A node that does not understand `crs` hides it, and would delete it with any note of ours."""

import pytest

from support.clusters import enrolled, node, snapshot
from support.overlap_workflows import (
    CRS,
    GUESTS,
    guard_pauses,
    guard_resumes,
    rolling,
    stop,
    window,
)

LINE = "crs: ha=dynamic,ha-auto-rebalance=1,ha-auto-rebalance-threshold=100"
NO_REPORT = "fault refuse method=GET path=/report times=always"


@pytest.fixture
def mixed(open_stage):
    def open_mixed(crs=CRS, old="9.1.7"):
        nodes = [node("pve1", version=old), "pve2", "pve3"]
        return open_stage(snapshot(GUESTS, nodes=nodes, resources=enrolled(GUESTS), crs=crs))

    return open_mixed


def through(hosts, work):
    def with_hosts(actor):
        actor.options["api_host"] = hosts
        work(actor)

    return with_hosts


def stored(stage):
    return [line for line in stage.simulation.world.options_text.splitlines() if line]


def reports(stage):
    return [one for one in stage.requests() if one["path"].endswith("/report")]


def static(actor, **options):
    actor.module("crs", rebalance_on_start=True, **options)


@pytest.mark.parametrize("old", ["9.1.7", "9.1.9"], ids=["unknown key", "value out of range"])
@pytest.mark.parametrize("work", [window, rolling, static, lambda actor: static(actor, check=True)])
def test_a_run_that_reaches_only_the_older_node_refuses(mixed, work, old):
    stage = mixed(old=old)
    outcome = stage.alone(through("pve1", work)).outcome
    assert f"`{LINE}`" in outcome
    assert "Add an upgraded node to api_host: pve2 and pve3." in outcome
    assert stored(stage) == [LINE]
    assert [row["rule"] for row in stage.get("/cluster/ha/rules")] == []


@pytest.mark.parametrize("work", [window, rolling])
def test_it_writes_through_an_upgraded_node_of_api_host(mixed, work):
    stage = mixed()
    actor = stage.alone(through("pve1,pve3", work))
    assert (actor.outcome, stored(stage), reports(stage)) == ("ok", [LINE], [])


def test_a_pause_ends_although_a_node_is_older(mixed):
    stage = mixed()
    assert stage.alone(through("pve2", guard_pauses)).outcome == "ok"
    assert not stage.cluster().crs.auto_rebalance
    assert stage.alone(through("pve1,pve2", guard_resumes)).outcome == "ok"
    assert stored(stage) == [LINE]


def test_the_upgraded_nodes_may_be_down(open_stage):
    nodes = [node("pve1", version="9.1.7"), node("pve2", version="9.1.7"), "pve3"]
    stage = open_stage(snapshot(GUESTS, nodes=nodes, crs=CRS))
    stage.event("node-down pve3")
    stage.rounds(2)
    assert f"`{LINE}`" in stage.alone(through("pve3,pve1", static)).outcome
    assert stored(stage) == [LINE]


@pytest.mark.parametrize("crs", [{}, {"ha": "static"}])
def test_the_older_node_serves_where_it_hides_nothing(mixed, crs):
    stage = mixed(crs)
    actor = stage.alone(through("pve1", rolling))
    assert (actor.outcome, actor.warned) == ("ok", [])
    assert (stage.cluster().crs.stored, bool(reports(stage))) == (crs, not crs)


def test_point_releases_of_9_2_need_no_report(mixed):
    stage = mixed({}, old="9.2.3")
    assert (stage.alone(through("pve1", static)).outcome, reports(stage)) == ("ok", [])


def test_without_the_report_it_warns_once_and_goes_on(mixed):
    stage = mixed({})
    stage.event(NO_REPORT)
    actor = stage.alone(through("pve1", rolling))
    assert actor.outcome == "ok"
    assert ["system report could not be read" in text for text in actor.warned] == [True]


@pytest.mark.parametrize(
    ("hosts", "left", "warns"),
    [
        ("pve1,pve2", LINE.replace("rebalance=1", "rebalance=0"), False),
        ("pve1", "crs: ha=static", True),
    ],
)
def test_the_emergency_stop_keeps_as_much_of_crs_as_it_can(mixed, hosts, left, warns):
    stage = mixed()
    actor = stage.alone(through(hosts, stop))
    assert (actor.outcome, stored(stage)[-1]) == ("ok", left)
    assert "stop" in stage.get("/cluster/options")["description"]
    assert [LINE in text for text in actor.warned] == [True] * warns


@pytest.mark.parametrize("path", ["/report", "/version", "/cluster/status"])
def test_the_emergency_stop_works_when_nothing_else_answers(mixed, path):
    stage = mixed()
    stage.event(f"fault refuse method=GET path={path} times=always")
    assert stage.alone(through("pve1", stop)).outcome == "ok"
    assert not stage.cluster().crs.auto_rebalance
