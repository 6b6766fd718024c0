import pytest

from support.clusters import stopped, vm
from support.maintenance import Failed, Killed, assert_nothing_is_left, placement, seen

DISARM = "/cluster/ha/status/disarm-ha"


def disarm_by_hand(lab, mode="freeze"):
    lab.post(DISARM, **{"resource-mode": mode})
    lab.rounds(3)


def rack(run, state, **params):
    """The playbooks `disarm` and `arm`."""
    return run.module("maintenance_window", state=state, across_runs=True, timeout=200, **params)


@pytest.mark.parametrize("mode", ["freeze", "ignore"])
def test_a_long_partition_inside_a_window_fences_nobody(stepped_lab, new_run, mode):
    lab = stepped_lab()
    before, run = placement(lab), new_run(lab)
    run.at["work"] = ["quorum-lost", "after 9 network-heals"]
    run.window(mode)
    assert lab.reboots() == []
    assert placement(lab) == before
    assert run.closing["unprotected_seconds"] >= 120
    assert run.closing["differences"] == []
    assert any("Ceph and other shared storage" in text for text in run.warned)
    assert_nothing_is_left(lab)


def test_the_same_partition_fences_an_armed_cluster(stepped_lab):
    lab = stepped_lab()
    lab.event("quorum-lost")
    lab.rounds(9)
    assert {reboot["node"] for reboot in lab.reboots()} == {"pve1", "pve2", "pve3"}


def test_the_work_starts_only_once_every_watchdog_is_released(stepped_lab, new_run):
    """The reply to disarm-ha means nothing yet."""
    lab = stepped_lab()
    run, states = new_run(lab), []
    run.at["work"] = lambda: states.append(seen(lab).manager)
    run.window()
    assert states[0].armed_state == "disarmed"
    assert {agent.state for agent in states[0].agents.values()} == {"wait_for_agent_lock"}


def test_a_maintenance_node_that_keeps_its_watchdog_stops_the_work(stepped_lab, new_run):
    rule = {"rule": "pin", "type": "node-affinity", "resources": "vm:101", "nodes": "pve2"}
    lab = stepped_lab(rules=[{**rule, "strict": 1}])
    lab.event("maintenance-on pve2")
    lab.rounds(4)
    with pytest.raises(Failed, match=r"did not open, and HA is armed.*pve2 would still fence"):
        new_run(lab).window("ignore")
    assert not seen(lab).manager.disarmed


def test_arming_waits_for_three_unbroken_rounds(stepped_lab, new_run):
    lab = stepped_lab()
    run = new_run(lab)
    run.at["work"] = [
        "partition pve3",
        "after 2 network-heals",
        "after 4 partition pve3",
        "after 7 network-heals",
    ]
    run.at["close"] = lambda: run.said.append(lab.get("/nodes/pve1/time")["time"])
    run.window()
    closing_began = next(item for item in run.said if isinstance(item, int))
    [arming] = [write for write in lab.writes() if write["path"].endswith("/arm-ha")]
    assert arming["time"] - closing_began >= 70 + 30


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        (["quorum-lost"], "no quorum"),
        (["manager-stops"], "last wrote its status"),
        (["backup-starts 101"], "backup"),
    ],
)
def test_it_refuses_to_open(stepped_lab, new_run, events, cause):
    lab = stepped_lab()
    for event in events:
        lab.event(event)
    lab.rounds(4)
    with pytest.raises(Failed, match=cause):
        new_run(lab).window()
    assert lab.writes() == []


def test_it_refuses_while_a_migration_runs(stepped_lab, new_run):
    lab = stepped_lab()
    lab.event("migrate-hangs 101")
    lab.post("/cluster/ha/resources/vm:101/migrate", node="pve3")
    lab.rounds(2)
    with pytest.raises(Failed, match="HA is moving vm:101"):
        new_run(lab).window()
    assert DISARM not in [write["path"] for write in lab.writes()]


def test_it_refuses_while_ha_moves_a_guest_to_start_it(stepped_lab, new_run):
    guests = [stopped(vm(103, "pve1")), vm(104, "pve1")]
    lab = stepped_lab(*guests, crs={"ha-rebalance-on-start": 1})
    lab.event("migrate-hangs 103")
    lab.put("/cluster/ha/resources/vm:103", state="started")
    lab.rounds(2)
    assert seen(lab).services["vm:103"].state == "request_start_balance"
    with pytest.raises(Failed, match="HA is moving vm:103"):
        new_run(lab).window()
    assert DISARM not in [write["path"] for write in lab.writes()]


def test_other_findings_and_an_unused_manager_do_not_block(stepped_lab, new_run):
    lab = stepped_lab(resources=[])
    lab.event("clock-skew pve3 45")
    run = new_run(lab)
    run.window()
    assert run.closing["closed"]
    assert_nothing_is_left(lab)


def test_there_is_no_default_mode(stepped_lab, new_run):
    with pytest.raises(Failed, match="There is no default"):
        new_run(stepped_lab()).window("")


def test_somebody_elses_window_stays_open_and_the_other_mode_is_an_error(stepped_lab, new_run):
    lab = stepped_lab()
    disarm_by_hand(lab)
    new_run(lab).window("freeze")
    with pytest.raises(Failed, match="already disarmed with resource mode freeze"):
        new_run(lab).window("ignore")
    left = new_run(lab).recover()["left_alone"]
    assert [write["path"] for write in lab.changes()] == [DISARM, DISARM]
    assert (seen(lab).manager.armed_state, seen(lab).notes.entries) == ("disarmed", {})
    assert "evenkeel.pve.arm" in left[0]


def test_a_window_at_the_rack_is_closed_only_by_arm(stepped_lab, new_run):
    lab = stepped_lab()
    opener = new_run(lab)
    assert rack(opener, "open", resource_mode="freeze")["changed"]
    assert not rack(opener, "open", resource_mode="freeze")["changed"]
    opener.end()
    new_run(lab).window()
    assert "somebody may still be working" in new_run(lab).recover()["left_alone"][0]
    assert seen(lab).manager.disarmed
    assert rack(new_run(lab), "closed")["unprotected_seconds"] > 0
    assert not rack(new_run(lab), "closed")["changed"]
    assert_nothing_is_left(lab)


def test_arm_without_a_node_says_how_to_free_its_guests(stepped_lab, new_run):
    lab = stepped_lab()
    disarm_by_hand(lab)
    lab.event("node-down pve3")
    with pytest.raises(Failed, match=r"STILL DISARMED.*pve3 is offline"):
        rack(new_run(lab), "closed")
    result = rack(new_run(lab), "closed", absent_nodes="PVE3")
    assert result["frozen"] == ["vm:102"]
    assert "mv /etc/pve/nodes/pve3/qemu-server/102.conf" in "".join(result["warnings"])
    assert not seen(lab).manager.disarmed


def test_a_guest_that_moved_or_broke_is_reported(stepped_lab, new_run):
    lab = stepped_lab()
    run = new_run(lab)
    run.at["work"] = ["guest-moved 101 pve3"]
    run.window("ignore")
    assert run.closing["differences"] == ["vm:101 (guest101) ran on pve2 and is now on pve3"]
    run.at["work"] = ["start-fails 100", "node-down pve1", "after 1 node-up pve1"]
    with pytest.raises(Failed, match=r"HA is armed, but .*vm:100"):
        run.window()


def test_a_live_run_keeps_its_window_and_a_dead_one_hands_it_on(stepped_lab, new_run):
    lab = stepped_lab()
    first = new_run(lab)
    first.at["work"] = Killed
    with pytest.raises(Killed):
        first.window()
    assert "still running" in new_run(lab).recover()["left_alone"][0]
    with pytest.raises(Failed, match="still running"):
        new_run(lab).window()
    first.end()
    new_run(lab).window()
    assert_nothing_is_left(lab)


@pytest.mark.parametrize(("tail", "name"), [("", "0123456789ab-7-7"), ("-workflow1-job2", "job2")])
def test_a_run_from_elsewhere_is_recovered_only_when_named(stepped_lab, new_run, tail, name):
    lab = stepped_lab()
    far = new_run(lab)
    far.id, far.at["work"] = f"0123456789ab-7-7{tail}", Killed
    with pytest.raises(Killed):
        far.window()
    assert f"-e recover_run={name}`" in new_run(lab).recover()["left_alone"][0]
    assert seen(lab).manager.disarmed
    new_run(lab).recover(run="1")  # the number of its workflow, not of its job
    assert seen(lab).manager.disarmed
    new_run(lab).recover(run=name.removeprefix("job"))
    assert_nothing_is_left(lab)


def test_check_mode_writes_nothing(stepped_lab, new_run):
    lab = stepped_lab()
    assert rack(new_run(lab), "open", resource_mode="freeze", check=True)["changed"]
    assert lab.writes() == []
