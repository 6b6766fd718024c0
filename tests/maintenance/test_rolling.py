import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import Stop
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.write.pause import (
    pause_balancer,
    resume_balancer,
)
from support.clusters import snapshot, vm
from support.maintenance import (
    BALANCING,
    Failed,
    Killed,
    assert_no_reboot_did_harm,
    assert_nothing_is_left,
    pin,
    placement,
    seen,
)
from support.modules import open_session

GPU = {"hostpci0": "0000:01:00.0"}


def rebooted(lab):
    return [reboot["node"] for reboot in lab.reboots()]


def killed_at(phase, lab, new_run, **terms):
    run = new_run(lab)
    run.at[phase] = Killed
    with pytest.raises(Killed):
        run.roll(**terms)
    return run


@pytest.mark.parametrize("hosts", [["pve1"], ["pve1", "pve2"]])
def test_every_node_reboots_empty_also_the_one_that_answers_the_api(stepped_lab, new_run, hosts):
    lab = stepped_lab()
    before = placement(lab)
    run = new_run(lab, api_host=[lab.hosts[name] for name in hosts], api_port=None)
    run.roll(reboot="always")
    assert rebooted(lab) == ["pve2", "pve3", "pve1"]
    assert placement(lab) == before
    assert_no_reboot_did_harm(lab)
    assert_nothing_is_left(lab)


def test_check_mode_prints_the_order_and_the_forecasts(stepped_lab, new_run):
    lab = stepped_lab()
    run = new_run(lab)
    run.roll(check=True, reboot="always")
    assert run.said[0] == "Order: pve2, pve3, pve1 (HA master)"
    assert run.said[1] == "pve2: HA moves 1 guest\n  vm:101 (guest101) to pve1"
    assert lab.writes() == []


def test_every_holdout_is_named_before_any_change(stepped_lab, new_run):
    lab = stepped_lab(
        vm(103, "pve1", config=GPU), outside_ha=[vm(200, "pve3")], rules=[pin("vm:101", "pve2")]
    )
    with pytest.raises(Failed) as failure:
        new_run(lab).roll()
    assert "(guest101) on pve2: rule 'pin' allows it only on pve2" in str(failure.value)
    assert "(guest200) on pve3: it is outside HA" in str(failure.value)
    assert "(guest103) on pve1: it cannot migrate" in str(failure.value)
    assert lab.writes() == []


def test_holdouts_are_migrated_or_shut_down_and_come_back(stepped_lab, new_run):
    lab = stepped_lab(
        vm(103, "pve2", config=GPU), outside_ha=[vm(200, "pve2")], rules=[pin("vm:101", "pve2")]
    )
    before, run, during = placement(lab), new_run(lab), {}
    run.at["work"] = lambda: during.update(placement(lab))
    run.roll(["pve2"], remaining_guests="migrate_or_shutdown", reboot=True)
    assert during["vm:101"] == during["vm:103"] == ("pve2", "stopped")
    assert during["vm:200"] in [("pve1", "running"), ("pve3", "running")]
    assert placement(lab) == before
    assert_no_reboot_did_harm(lab)
    assert_nothing_is_left(lab)


def test_a_guest_that_was_shut_down_stays_on_its_node_through_a_slow_reboot(stepped_lab, new_run):
    lab = stepped_lab(vm(103, "pve2", config=GPU), lab={"reboot_seconds": 150})
    run, homes = new_run(lab), []
    run.at["disable"] = lambda: homes.append(placement(lab)["vm:103"])
    run.roll(["pve2"], remaining_guests="shutdown", reboot="always")
    assert [*homes, placement(lab)["vm:103"]] == [("pve2", "stopped"), ("pve2", "running")]


def test_a_drill_may_leave_guests_but_never_with_work(stepped_lab, new_run):
    lab = stepped_lab(outside_ha=[vm(200, "pve2")])
    for work in ({"reboot": "always"}, {"has_tasks": True}):
        with pytest.raises(Failed, match="neither tasks nor a reboot"):
            new_run(lab).roll(["pve2"], remaining_guests="leave", **work)
    run, during = new_run(lab), {}
    run.at["work"] = lambda: during.update(placement(lab))
    run.roll(["pve2"], remaining_guests="leave")
    assert (during["vm:200"][0], during["vm:101"][0]) == ("pve2", "pve1")
    assert_nothing_is_left(lab)


def test_whoever_does_not_return_is_reported(stepped_lab, new_run):
    """Guests that are kept together stay where they went."""
    pair = {"rule": "pair", "type": "resource-affinity", "affinity": "positive"}
    lab = stepped_lab(vm(103, "pve2"), rules=[{**pair, "resources": "vm:101,vm:103"}])
    run = new_run(lab)
    run.roll(["pve2"])
    assert run.returned["pve2"]["not_returned"] == ["vm:101", "vm:103"]
    assert "(guest101) did not return to pve2" in run.warned[0]


def test_a_guest_started_during_the_work_prevents_the_reboot(stepped_lab, new_run):
    lab = stepped_lab()
    run = new_run(lab)
    run.at["work"] = ["guest-created 300 pve2"]
    with pytest.raises(Failed) as failure:
        run.roll(reboot="always")
    assert "still running there: vm:300" in str(failure.value.__context__)
    assert lab.reboots() == []


@pytest.mark.parametrize("reboot", ["always", "by_tasks"])
def test_a_node_that_never_rebooted_does_not_count_as_back(stepped_lab, new_run, reboot):
    lab = stepped_lab()
    lab.event("reboot-ignored pve2")
    with pytest.raises(Failed, match="stopped at pve2") as failure:
        new_run(lab).roll(reboot=reboot)
    assert "pve2 is up and has not rebooted" in str(failure.value.__context__)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ("maintenance-on pve3", "In maintenance mode: pve3"),
        ("node-down pve3", "Offline: pve3"),
        ("ceph unhealthy", "Ceph is not healthy"),
        ("ceph unknown", "Ceph's health is unknown"),
        ("version pve3 8.4.1", "Upgrade_from_8_to_9"),
    ],
)
def test_it_does_not_begin_on_an_unsound_cluster(stepped_lab, new_run, event, cause):
    lab = stepped_lab()
    lab.event(event)
    lab.rounds(4)
    with pytest.raises(Failed, match=cause):
        new_run(lab).roll(["pve2"])
    assert lab.writes() == []


def test_a_node_that_the_quorum_needs_is_not_rebooted(start_lab, new_run):
    lab = start_lab(snapshot(nodes=["pve1", "pve2"]))
    with pytest.raises(Failed, match="loses quorum"):
        new_run(lab).roll(["pve2"], reboot="always")


@pytest.mark.parametrize("set_before", [False, True])
def test_noout_is_set_for_the_work_and_restored(stepped_lab, new_run, set_before):
    lab = stepped_lab(lab={"ceph": "healthy"})
    if set_before:
        lab.shell("pve1", "ceph osd set noout")
    run, flags = new_run(lab), []
    run.at["work"] = lambda: flags.extend(lab.record()["ceph_flags"])
    run.roll(["pve2"], reboot="always")
    assert flags == ["noout"]
    assert ("noout" in lab.record()["ceph_flags"]) == set_before
    assert lab.get("/cluster/ceph/status")["health"]["checks"].keys() <= {"OSDMAP_FLAGS"}


@pytest.mark.parametrize("phase", ["prepare", "enable", "verify"])
def test_no_node_stops_unless_ceph_says_that_is_safe(stepped_lab, new_run, phase):
    lab = stepped_lab(lab={"ceph": "healthy"})
    run = new_run(lab)
    run.at[phase] = ["ceph unsafe"]
    with pytest.raises(Failed):
        run.roll(reboot="always")
    assert lab.reboots() == []
    assert "noout" not in lab.record()["ceph_flags"]


def test_a_rerun_never_takes_the_paused_state_for_the_original(stepped_lab, new_run):
    """Interrupted on the second node."""
    lab = stepped_lab(outside_ha=[vm(200, "pve3")], lab={"ceph": "healthy"})
    before, first = placement(lab), new_run(lab)
    first.at["return"] = lambda: first.at.update(work=Killed)
    with pytest.raises(Killed):
        first.roll(remaining_guests="shutdown")
    with pytest.raises(Failed, match="still running"):
        new_run(lab).roll()
    first.end()
    second = new_run(lab)
    second.roll(remaining_guests="shutdown")
    assert second.plan["order"][0] == "pve3"
    assert placement(lab) == before
    assert_nothing_is_left(lab)


def test_a_balancer_that_was_off_stays_off(stepped_lab, new_run):
    lab = stepped_lab(crs={**BALANCING, "ha-auto-rebalance": 0})
    killed_at("work", lab, new_run).end()
    new_run(lab).recover()
    new_run(lab).roll(["pve2"])
    assert not seen(lab).crs.auto_rebalance


def test_recover_leaves_a_live_run_alone_and_honours_the_emergency_stop(stepped_lab, new_run):
    lab = stepped_lab()
    run = killed_at("work", lab, new_run)
    writes = lab.writes()
    assert len(new_run(lab).recover()["left_alone"]) == 2
    assert lab.writes() == writes
    new_run(lab).module("rollout_rollback", to="balancer")
    writes = lab.writes()
    run.end()
    assert new_run(lab).recover(check=True)["changed"]
    assert lab.writes() == writes
    new_run(lab).recover()
    cluster = seen(lab)
    assert (cluster.crs.auto_rebalance, list(cluster.notes.entries)) == (False, [Stop.KEY])
    assert cluster.nodes["pve2"].online


@pytest.mark.parametrize("owner", ["rebalance", "drill"])
def test_recover_ends_the_pause_of_any_dead_run(stepped_lab, new_run, owner):
    lab = stepped_lab()
    run = new_run(lab)
    pause_balancer(open_session(lab), owner, run.id)
    with pytest.raises(Failed, match=f"paused by {owner}"):
        new_run(lab).roll()
    run.end()
    new_run(lab).recover()
    assert_nothing_is_left(lab)


def test_recover_lists_what_is_not_ours_with_the_command_for_each(stepped_lab, new_run):
    lab = stepped_lab(lab={"ceph": "healthy"})
    pause_balancer(open_session(lab), "guard", "")
    lab.shell("pve1", "ceph osd set noout")
    lab.event("maintenance-on pve3")
    lab.rounds(4)
    result = new_run(lab).recover()
    assert not result["changed"]
    commands = [line.split("`")[1] for line in result["left_alone"]]
    assert commands == [
        "ha-manager crm-command node-maintenance disable pve3",
        "ceph osd unset noout",
        "ansible-playbook evenkeel.pve.guard",
    ]


def test_quiet_hours_that_end_during_the_work_leave_the_balancer_to_the_run(stepped_lab, new_run):
    lab = stepped_lab()
    pause_balancer(open_session(lab), "guard", "")
    run, during = new_run(lab), []
    run.at["work"] = lambda: resume_balancer(open_session(lab), "guard")
    run.at["verify"] = lambda: during.append(seen(lab).crs.auto_rebalance)
    run.roll(["pve2"])
    assert during == [False]
    assert_nothing_is_left(lab)
