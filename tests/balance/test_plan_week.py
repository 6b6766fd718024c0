"""Plans over the coming week."""

import itertools
import random

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.evenkeel.pve.plugins.module_utils._model.history import pack_column
from support.clusters import GIB, enrolled, node, snapshot, vm
from support.filters import load_filter
from support.histories import DAY, HOUR, NOW, WEEK, recorded
from support.modules import run_module

plan_moves = load_filter("plan_moves")
TWO = ["pve1", "pve2"]


def shifts(**keys):
    """Even at this moment and on average, but pve1 works by night and pve2 by day."""

    def shift(first_hour):
        return lambda time: 0.9 if (time - first_hour * HOUR) % DAY < 8 * HOUR else 0.1

    guests = [
        recorded(vm(100 + n, TWO[n // 2], maxcpu=8, cpu=0.1), shift(1 + 12 * (n // 2)), WEEK)
        for n in range(4)
    ]
    return snapshot(guests, TWO, **{"resources": enrolled(guests), **keys})


def homes(cluster, plan):
    places = {f"vm:{guest['vmid']}": guest["node"] for guest in cluster["guests"]}
    return places | {move["sid"]: move["target"] for move in plan["moves"]}


def test_guests_that_are_busy_at_the_same_hours_are_parted():
    cluster = shifts()
    assert plan_moves(cluster, target=1)["moves"] == []
    plan = plan_moves(cluster, over=" Week", target=1)
    assert (plan["over"], plan["migrations"], plan["reached"]) == ("week", 2, True)
    assert plan["imbalance"] > 30
    after = homes(cluster, plan)
    assert after["vm:100"] != after["vm:101"]
    assert after["vm:102"] != after["vm:103"]
    assert "the week's expected imbalance" in plan["summary"]


def test_the_guard_rails_hold():
    held = plan_moves(shifts(), over="week", target=1, protected=[100, 101])
    assert not held["reached"]
    assert {move["sid"] for move in held["moves"]} <= {"vm:102", "vm:103"}
    assert plan_moves(shifts(), over="week", target=1, max_memory=10)["moves"] == []
    assert plan_moves(shifts(), over="week", target=1, max_moves=1)["migrations"] <= 1


def test_a_rival_is_moved_out_of_the_way_first():
    guests = [vm(100 + n, "pve1", maxcpu=8, cpu=0.5) for n in range(2)] + [vm(102, "pve2", cpu=0)]
    rules = [
        {"rule": "a", "type": "resource-affinity", "affinity": "negative"},
        {"rule": "b", "type": "node-affinity", "resources": "vm:100", "nodes": "pve1,pve2"},
        {"rule": "c", "type": "node-affinity", "resources": "vm:101", "nodes": "pve1"},
    ]
    rules[0]["resources"] = "vm:100,vm:102"
    cluster = snapshot(list(map(recorded, guests)), resources=enrolled(guests), rules=rules)
    plan = plan_moves(cluster, over="week", target=0, protect_failover=False)
    ways = [(move["sid"], move["target"]) for move in plan["moves"]]
    assert ways == [("vm:102", "pve3"), ("vm:100", "pve2")]


@pytest.mark.parametrize("seed", range(3))
def test_on_a_steady_load_and_unequal_nodes_it_agrees_with_a_plan_for_now(seed):
    rng = random.Random(seed)
    guests = [
        vm(vmid, home, maxcpu=4, cpu=round(rng.random(), 2), mem=rng.randint(1, 3) * 10**9)
        for vmid, home in zip(range(100, 112), itertools.cycle(["pve1", "pve1", "pve2"]))
    ]
    nodes = ["pve1", "pve2", node("pve3", maxcpu=32, maxmem=128 * GIB)]
    cluster = snapshot(list(map(recorded, guests)), nodes, resources=enrolled(guests))
    now, week = (plan_moves(cluster, over=over, target=0, max_moves=3) for over in ("now", "week"))
    for figure in ("imbalance", "final_imbalance"):
        assert week[figure] == pytest.approx(now[figure], abs=1e-6)


def test_without_history_it_is_an_error_except_in_static_mode():
    guests = [vm(100, "pve1"), vm(101, "pve1")]
    cluster = snapshot(guests, TWO, resources=enrolled(guests))
    with pytest.raises(AnsibleFilterError, match="gather: history"):
        plan_moves(cluster, over="week")
    with pytest.raises(AnsibleFilterError, match="now"):
        plan_moves(cluster, over="month")
    assert plan_moves({**cluster, "crs": {"ha": "static"}}, over="week")["migrations"] == 1


def test_an_approved_plan_outlasts_a_noisy_minute_but_not_a_change_of_cluster(start_lab, tmp_path):
    guests = [vm(100 + n, "pve1", maxcpu=4, cpu=0.5) for n in range(3)]
    guests.append(vm(110, "pve2", maxcpu=16, cpu=0.01))
    lab = start_lab(snapshot(guests, TWO, resources=enrolled(guests)))
    lab.rounds(3)

    def check(**options):
        return run_module(
            "rebalance", lab, check=True, output_dir=tmp_path, quiet_period="0s", **options
        )

    weekly, instant = check(over="week")["plan"], check()["plan"]
    assert weekly["migrations"] == instant["migrations"] == 1
    lab.event("load 110 1")
    lab.rounds(6)
    assert "gone stale" in check(plan=instant, fails=True)["msg"]
    assert [move["sid"] for move in check(plan=weekly)["moves"]] == [weekly["moves"][0]["sid"]]
    assert "CA differs" in check(plan={**weekly, "identity": "AA:BB"}, fails=True)["msg"]


def nearly_full(cpu, usual_cpu):
    """With vm:100 on pve2, that node's loss fits on pve1, which HA passes over while it is busy."""
    guests = [
        recorded(vm(100, "pve1", maxcpu=8, cpu=0.5, maxmem=16 * GIB, mem=16 * GIB)),
        recorded(
            vm(110, "pve1", maxcpu=16, cpu=cpu, maxmem=60 * GIB, mem=43 * GIB), lambda _: usual_cpu
        ),
        recorded(vm(111, "pve3", maxcpu=16, cpu=0.05, maxmem=60 * GIB, mem=46 * GIB)),
    ]
    return snapshot(guests, resources=enrolled(guests[:1]), crs={"ha": "dynamic"}, time=NOW)


def test_a_busy_minute_that_changes_where_ha_recovers_leaves_a_plan_valid(start_lab, tmp_path):
    lab = start_lab(nearly_full(cpu=0.05, usual_cpu=0.05))
    lab.rounds(3)

    def check(**options):
        return run_module(
            "rebalance", lab, check=True, output_dir=tmp_path, quiet_period="0s", **options
        )

    weekly, instant = check(over="week")["plan"], check()["plan"]
    lab.event("load 110 0.75")
    lab.rounds(6)
    assert "no longer survive the loss of pve2" in check(plan=instant, fails=True)["msg"]
    assert [move["sid"] for move in check(plan=weekly)["moves"]] == ["vm:100"]
    lab.event("load 110 0.75 0.78")
    lab.rounds(6)
    assert "no longer survive the loss of pve2" in check(plan=weekly, fails=True)["msg"]


@pytest.mark.parametrize(("cpu", "usual_cpu"), [(0.05, 0.75), (0.75, 0.05)])
def test_a_move_must_keep_failover_both_now_and_at_the_usual_cpu_load(cpu, usual_cpu):
    cluster = nearly_full(cpu, usual_cpu)
    assert plan_moves(cluster, over="week", protect_failover=False)["migrations"] == 1
    plan = plan_moves(cluster, over="week")
    assert plan["moves"] == []
    assert "no longer survive the loss of pve2" in plan["obstacles"][0]


def crowded(seed):
    """Memory is so tight that failover refuses many a move."""
    rng = random.Random(seed)
    nodes = [node(f"pve{n}", maxcpu=16, maxmem=116 * GIB) for n in range(1, 9)]
    guests = []
    for vmid in range(100, 220):
        size, cpu = rng.choice((2, 2, 4, 4, 4, 8, 32)), round(rng.random() ** 3, 2)
        figures = {"maxcpu": min(size // 2, 8), "maxmem": size * GIB, "mem": size * GIB * 5 // 8}
        guest = vm(vmid, f"pve{vmid % 8 + 1}", cpu=cpu, **figures)
        hours = [rng.random() ** 3 for _hour in range(24)]
        guests.append(recorded(guest, lambda time, hours=hours: hours[time % DAY // HOUR]))
    return snapshot(guests, nodes, resources=enrolled(guests), crs={"ha": "dynamic"})


def test_where_failover_is_tight_more_moves_do_not_make_a_worse_plan():
    cluster = crowded(seed=50)
    few, many = (
        plan_moves(cluster, over="week", target=0, min_gain=0, max_moves=n) for n in (3, 10)
    )
    assert many["final_imbalance"] < few["final_imbalance"] < few["imbalance"]


def test_an_automatic_run_parts_the_guests_of_the_night(start_lab, tmp_path):
    guests = [vm(100 + n, TWO[n // 2], maxcpu=8, cpu=0.1) for n in range(4)]
    night = {"guests": [100, 101], "cycle": "nightly", "peak": 0.9, "at": 1, "hours": 8}
    cluster = snapshot(guests, TWO, resources=enrolled(guests), lab={"load": [night]})
    lab = start_lab(cluster, stepped=True)
    times = {"quiet_period": "0s", "settle": "0s", "timeout": "10m"}
    result = run_module("rebalance", lab, over="week", target=1, output_dir=tmp_path, **times)
    assert (len(result["moves"]), result["reached"]) == (2, True)
    after = lab.cluster().guests
    assert after["vm:100"].node != after["vm:101"].node


def test_a_nodes_last_minutes_outvote_its_spike_but_not_a_migration():
    def evenly(homes):
        guests = [recorded(vm(100 + n, TWO[at], maxcpu=4, cpu=0.5)) for n, at in enumerate(homes)]
        return snapshot(guests, TWO, resources=enrolled(guests))

    def with_minutes_of(earlier, cluster):
        for was, row in zip(earlier["nodes"], cluster["nodes"], strict=True):
            columns = {
                "cpu": pack_column([was["cpu"]] * 5),
                "memused": pack_column([was["mem"]] * 5),
            }
            row["history"] = {"day": {"start": NOW - 300, "step": 60, "columns": columns}}
        return plan_moves(cluster, over="week", target=1)

    assert with_minutes_of(evenly([0, 0, 0, 0]), evenly([0, 0, 1, 1]))["moves"] == []
    spiking = evenly([0, 0, 1, 1])
    spiking["nodes"][0].update(cpu=1, mem=spiking["nodes"][0]["mem"] + 8 * GIB)
    assert with_minutes_of(evenly([0, 0, 1, 1]), spiking)["moves"] == []
