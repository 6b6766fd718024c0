import pytest

from support.clusters import GIB, enrolled, snapshot, vm
from support.rollouts import POLICY, cluster, roll, roll_back, used_cluster

LONG, LONG_SECONDS = "20d", 20 * 86400


def with_rollout(**settings):
    return {**POLICY, "rollout": {**POLICY["rollout"], **settings}}


@pytest.mark.parametrize(
    ("event", "finding"),
    [
        ("version pve2 9.1.4", "version-too-old"),
        ("node-down pve3", "node-offline"),
        ("maintenance-on pve3", "node-in-maintenance"),
        ("clock-skew pve2 600", "clock-skew"),
        ("manager-stops", "ha-manager-stale"),
    ],
)
def test_an_unhealthy_cluster_is_not_written_to(start_lab, tmp_path, event, finding):
    lab = start_lab(used_cluster())
    lab.event(event)
    lab.rounds(8)
    result = roll(lab, tmp_path, fails=True)
    (found,) = (one for one in result["findings"] if one["id"] == finding)
    assert found["remedy"] in result["msg"]
    assert result["rollout"]["step"] == 1
    assert lab.writes() == []


def test_health_is_checked_again_before_each_step(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    roll(lab, tmp_path, steps="1-4")
    written = len(lab.writes())
    lab.event("clock-skew pve2 600000")
    assert "clock-skew" in roll(lab, tmp_path, fails=True)["msg"]
    assert len(lab.writes()) == written


def test_a_blocker_stops_step_2_until_it_is_accepted(start_lab, tmp_path):
    big = [vm(99 + n, f"pve{n}", maxmem=48 * GIB, mem=46 * GIB) for n in (1, 2, 3)]
    lab = start_lab(snapshot(big), stepped=True)
    policy = {"resources": [{"guests": "all"}]}
    assert "failover-memory" in roll(lab, tmp_path, policy, fails=True)["msg"]
    assert lab.writes() == []
    policy["accept"] = [{"finding": "failover-memory", "reason": "a fourth node is ordered"}]
    assert roll(lab, tmp_path, policy, steps="1-3")["rollout"]["done"]


def test_too_many_moves_are_refused_with_the_balancer_still_on(start_lab, tmp_path):
    guests = [vm(100 + n, "pve1") for n in range(3)]
    crs = {"ha": "dynamic", "ha-auto-rebalance": 1, "ha-auto-rebalance-threshold": 100}
    lab = start_lab(snapshot(guests, crs=crs, resources=enrolled(guests)))
    rule = {"name": "away", "type": "node-affinity", "resources": "all", "nodes": "pve2"}
    result = roll(lab, tmp_path, {"rules": [rule]}, max_moves="2", fails=True)
    assert "evenkeel_max_moves=3" in result["msg"]
    assert lab.writes() == []


@pytest.mark.parametrize(
    ("params", "cure"),
    [
        ({"steps": "5"}, 'evenkeel_steps="3-5"'),
        ({"steps": "1,3"}, "Write one range"),
        ({"steps": "9"}, "from 1 to 8"),
        ({"wait": "maybe"}, "evenkeel_wait: expected true or false"),
        ({"drills": {"live": "node-loss"}}, "Set drill_node"),
        ({"drills": {"live": "maintenance"}}, "evenkeel_nodes"),
        ({"drills": {"live": "windw"}}, "Did you mean 'window'?"),
        ({"rollout_state": "{}x"}, "is not a rollout's state"),
    ],
)
def test_bad_input_is_refused_before_any_write(start_lab, tmp_path, params, cure):
    lab = start_lab(cluster())
    assert cure in roll(lab, tmp_path, fails=True, **params)["msg"]
    assert lab.writes() == []


def test_an_observation_says_when_to_run_again_and_is_judged_then(start_lab, tmp_path):
    lab, policy = start_lab(cluster(), stepped=True), with_rollout(observe=LONG)
    first = roll(lab, tmp_path, policy, wait="false")
    assert first["rollout"] | {"run_again_at": 0} == {
        "step": 5,
        "done": False,
        "finished": False,
        "observing": True,
        "run_again_at": 0,
    }
    assert "run again after" in "\n".join(first["progress"])
    early = roll(lab, tmp_path, policy, wait=False, require_done=True, fails=True)
    assert early["rollout"] == first["rollout"]
    assert not early["changed"]

    lab.event(f"time-jump {LONG_SECONDS}")
    lab.rounds(3)
    later = roll(lab, tmp_path, policy, wait=False)
    assert (later["rollout"]["step"], later["rollout"]["observing"]) == (7, True)


def test_a_failed_migration_switches_off_and_pins_the_guest(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    lab.event("migrate-fails 101")
    result = roll(lab, tmp_path, fails=True)
    assert "the balancer is now off" in result["msg"]
    assert "Pinned permanently: vm:101" in result["msg"]
    assert not lab.cluster().crs.auto_rebalance

    assert roll(lab, tmp_path)["rollout"]["finished"]
    assert lab.cluster().resources["vm:101"].pinned


def test_a_migration_that_never_ends_is_no_pass(start_lab, tmp_path):
    lab, policy = start_lab(cluster(), stepped=True), with_rollout(observe=LONG)
    lab.event(*(f"migrate-hangs {vmid}" for vmid in (101, 102, 103)))
    roll(lab, tmp_path, policy, wait=False)
    lab.rounds(10)
    lab.event(f"time-jump {LONG_SECONDS}")
    lab.rounds(3)
    result = roll(lab, tmp_path, policy, timeout=1, fails=True)
    assert "A migration does not end" in result["msg"]
    assert result["rollout"]["step"] == 5
    assert not lab.cluster().crs.auto_rebalance


def test_too_many_migrations_switch_off(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    result = roll(lab, tmp_path, with_rollout(max_migrations_per_hour=1), fails=True)
    assert "max_migrations_per_hour is 1" in result["msg"]
    assert not lab.cluster().crs.auto_rebalance


def test_a_probe_that_fails_after_a_move_switches_off(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    for node in ("pve2", "pve3"):
        lab.event(f"guest-unhealthy 101 {node}")
    policy = {**POLICY, "probes": [{"guests": 101, "url": lab.probe_url}]}
    assert "failed: vm:101" in roll(lab, tmp_path, policy, fails=True)["msg"]
    assert not lab.cluster().crs.auto_rebalance
    # It still fails, so the next run does not even switch on.
    assert "Probes fail before" in roll(lab, tmp_path, policy, fails=True)["msg"]


def test_a_move_outside_the_pilot_switches_off(start_lab, tmp_path):
    lab, policy = start_lab(cluster(), stepped=True), with_rollout(pilot="gpu", observe=LONG)
    roll(lab, tmp_path, policy, wait=False)
    lab.put("/cluster/ha/resources/vm:106", delete="auto-rebalance")
    lab.rounds(10)
    result = roll(lab, tmp_path, policy, wait=False, fails=True)
    assert "moved vm:106 (mail), outside the pilot" in result["msg"]
    assert lab.cluster().resources["vm:106"].pinned


@pytest.mark.parametrize("by", ["emergency stop", "web UI"])
@pytest.mark.slow
def test_off_stays_off_until_asked(start_lab, tmp_path, by):
    lab = start_lab(cluster(), stepped=True)
    roll(lab, tmp_path, steps="1-5")
    if by == "web UI":
        lab.put("/cluster/options", crs="ha=dynamic,ha-auto-rebalance=0")
    else:
        roll_back(lab, tmp_path / "no state here", to="balancer")
    written = len(lab.writes())
    assert "evenkeel_balancer_on=true" in roll(lab, tmp_path, fails=True)["msg"]
    assert len(lab.writes()) == written
    assert roll(lab, tmp_path, balancer_on="true")["rollout"]["finished"]
    assert lab.cluster().crs.balancing


@pytest.mark.slow
def test_a_finished_rollout_observes_again_after_an_emergency_stop(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    roll(lab, tmp_path)
    roll_back(lab, tmp_path, to="balancer")
    assert "an emergency stop stands" in roll(lab, tmp_path)["progress"][-1]
    assert not lab.cluster().crs.auto_rebalance
    again = roll(lab, tmp_path, with_rollout(observe=LONG), balancer_on=True, wait=False)
    assert (again["rollout"]["step"], again["rollout"]["observing"]) == (7, True)
    assert lab.cluster().crs.balancing
