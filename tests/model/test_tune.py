import math
import random

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.history.guest_load import (
    recorded_load,
    with_trends,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.history.prediction import (
    in_detail,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.tuning import (
    replay as tuning_replay,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.tuning import tune as tuning
from ansible_collections.evenkeel.pve.plugins.module_utils._model.history import pack_column
from ansible_collections.evenkeel.pve.plugins.module_utils._model.scheduler.balancer import Balancer
from ansible_collections.evenkeel.pve.plugins.module_utils._model.scheduler.rounds import Rounds
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from support.clusters import GIB, enrolled, snapshot, vm
from support.direct_lab import DirectLab
from support.filters import load_filter
from support.histories import DAY, HOUR, NOW, SHORT, WEEK, recorded
from support.modules import run_module

tune, forecast = load_filter("tune"), load_filter("forecast")


def cluster_of(counts, cpu=lambda guest: None, frames=SHORT, **keys):
    homes = [f"pve{number}" for number, many in enumerate(counts, 1) for _guest in range(many)]
    guests = [vm(100 + n, home, maxcpu=4, mem=3 * GIB + n) for n, home in enumerate(homes)]
    guests = [recorded(guest, cpu(guest), frames) for guest in guests]
    return snapshot(guests, **{"resources": enrolled(guests), **keys})


def test_a_lopsided_cluster_gets_the_moves_that_the_forecast_makes():
    cluster = cluster_of((18, 0, 0))
    answer = tune(cluster)
    assert answer["verdict"] == "balance"
    assert answer["recommended"]["margin"] < 10, "the default margin stalls here"
    outcome = forecast(cluster, policy={"crs": answer["recommended"]})
    assert len(outcome["migrations"]) == answer["expected"]["migrations"] > 0
    assert outcome["final_imbalance"] <= answer["target"]
    assert [one["exact"] for one in answer["candidates"] if one["recommended"]] == [True]
    assert {one["method"] for one in answer["candidates"]} == {"bruteforce", "topsis"}
    assert "averages over 1 min" in answer["limits"][0]


def test_no_calmer_candidate_does_as_well():
    answer = tune(cluster_of((12, 3, 0)))
    expected = answer["expected"]
    calmer = [one for one in answer["candidates"] if one["migrations"] < expected["migrations"]]
    assert calmer
    assert all(one["out_of_balance"] > expected["out_of_balance"] + 5 for one in calmer)


def test_the_setting_keeps_within_the_policys_rate_and_suits_its_other_settings():
    cluster = cluster_of((18, 0, 0))
    assert tune(cluster)["expected"]["busiest_hour"] > 6
    slow = tune(cluster, policy={"rollout": {"max_migrations_per_hour": 6}})
    assert slow["verdict"] == "balance"
    assert slow["expected"]["busiest_hour"] <= 6

    held = parse_snapshot({**cluster, "crs": {"ha-auto-rebalance-hold-duration": 7}})
    chosen = tuning.tune(held, fixed=["ha-auto-rebalance-hold-duration"])
    assert {one.setting.hold_duration for one in chosen.candidates} == {7}


def test_spikes_that_the_averages_hide_are_put_back_and_not_chased():
    def spiky(guest):
        def cpu(time):
            if time < NOW - DAY:
                return 0.25
            return 1.0 if time // 300 % 6 == int(guest["node"][-1]) else 0.1

        return cpu

    cluster = cluster_of((7, 3, 2), spiky, {"day": (60, DAY), "week": (1800, 3 * DAY)})
    cores = in_detail(recorded_load(parse_snapshot(cluster))).cores[0]
    assert list(cores[:288]) == pytest.approx(list(cores[-288:]))

    answer = tune(cluster)
    assert max(one["bounces"] for one in answer["candidates"]) > answer["expected"]["bounces"] == 0
    fewest, most = answer["expected"]["migrations_range"]
    assert fewest < answer["expected"]["migrations"] < most
    assert f"({fewest} to {most}) in 3 days" in answer["reason"]


def test_an_even_cluster_is_left_alone():
    answer = tune(cluster_of((4, 4, 4)))
    assert (answer["verdict"], answer["recommended"]) == ("leave_off", {"auto_rebalance": False})
    assert "nothing for the balancer to do" in answer["reason"]


def test_an_idle_cluster_is_left_alone_however_uneven():
    guests = [recorded(vm(100 + n, "pve1", cpu=0.05, mem=GIB)) for n in range(3)]
    answer = tune(snapshot(guests, resources=enrolled(guests)))
    assert answer["without_balancer"]["mean_imbalance"] > answer["target"]
    assert answer["verdict"] == "leave_off"


def test_a_hog_that_no_move_cures():
    guests = [recorded(vm(100, "pve1", maxcpu=16, cpu=0.9, mem=48 * GIB))]
    answer = tune(snapshot(guests, resources=enrolled(guests)))
    assert answer["verdict"] == "leave_off"
    assert "no setting improves" in answer["reason"]


def test_load_that_swaps_sides_is_not_chased():
    def seesaw(guest):
        return lambda time: float(time // 1200 % 3 == int(guest["node"][-1]) - 1)

    guests = [vm(100 + n, f"pve{n // 2 + 1}", maxcpu=8) for n in range(6)]
    guests = [recorded(guest, seesaw(guest)) for guest in guests]
    crs = {"ha": "dynamic", "ha-auto-rebalance": 1, "ha-auto-rebalance-margin": 0}
    answer = tune(snapshot(guests, resources=enrolled(guests), crs=crs))
    assert answer["present"]["bounces"] > 0
    assert answer["verdict"] == "leave_off" or answer["expected"]["bounces"] == 0


def test_an_imbalance_of_the_last_hours_counts():
    def lately(guest):
        return lambda time: 1.0 if guest["node"] == "pve1" and time > NOW - 5 * HOUR else 0.25

    answer = tune(cluster_of((4, 4, 4), lately, WEEK))
    assert answer["without_balancer"]["out_of_balance"] < 5
    assert (answer["verdict"], answer["days"]) == ("balance", 7)


def test_only_what_the_policy_enrols_can_move():
    cluster = cluster_of((9, 0, 0), resources=[])
    assert "nothing that it may move" in tune(cluster)["reason"]
    assert tune(cluster, policy={"resources": [{"guests": ["all"]}]})["verdict"] == "balance"


@pytest.mark.parametrize(
    ("frames", "message"), [({}, "no history for 6 of 6"), ({"day": (60, HOUR)}, "covers only 1 h")]
)
def test_too_little_history_is_unknown(frames, message):
    answer = tune(cluster_of((6, 0, 0), frames=frames))
    assert (answer["verdict"], answer["recommended"]) == ("unknown", {})
    assert message in answer["reason"]


def test_gaps_are_not_idleness():
    def patchy(time):
        return None if time // 60 % 3 else 0.5

    guests = [recorded(vm(100, "pve1"), patchy), recorded(vm(101, "pve1")), vm(102, "pve2")]
    load = recorded_load(parse_snapshot(snapshot(guests)))
    assert [set(column) for column in load.cores] == [{1.0}, {0.5}, {0.5}]
    assert load.unrecorded == ["vm:102"]


def test_a_new_guest_has_not_been_booting_all_week():
    def since_boot(booting, later):
        return lambda time: None if time < NOW - 6000 else booting if time == NOW - 6000 else later

    new = recorded(vm(102, "pve2"), since_boot(1, 0), WEEK, since_boot(GIB // 8, 2 * GIB))
    old = [recorded(vm(vmid, "pve1"), frames=WEEK) for vmid in (100, 101)]
    load = recorded_load(parse_snapshot(snapshot([*old, new])))
    before = -10  # samples of the day
    assert max(load.cores[2][:before]) <= 0.2
    assert min(load.memory[2][:before]) == pytest.approx(2 * GIB, rel=0.001)


def test_a_resized_guest_keeps_the_load_that_it_had_as_far_as_it_still_can():
    def resized(vmid, had, **size):
        guest = recorded(vm(vmid, "pve1", **size), lambda _: 0.75, WEEK, lambda _: 3 * 10**9)
        for series in guest["history"].values():
            samples = series["columns"]["cpu"].split(",")
            series["columns"]["maxcpu"] = pack_column(had for _sample in samples)
        return guest

    guests = [
        resized(100, had=2, maxcpu=8),
        resized(101, had=8, maxcpu=2, maxmem=2 * GIB, mem=GIB),
        resized(102, had=4, maxcpu=4),
    ]
    with DirectLab(snapshot(guests, time=NOW)) as lab:
        read = run_module("cluster_info", lab, gather=["history"])["snapshot"]
    load = recorded_load(parse_snapshot(read))
    assert [column[9] for column in load.cores] == [1.5, 2, 3]
    assert [column[9] for column in load.memory] == [3 * 10**9, 2 * GIB, 3 * 10**9]
    assert "maxcpu" not in read["guests"][2]["history"]["week"]["columns"]


def test_a_trend_goes_on_and_a_working_week_does_not():
    def rising(time):
        return 0.7 + 0.1 * (time - NOW) / DAY

    def weekdays(time):
        return 0.8 if time > NOW - 5 * DAY else 0.1

    guests = [recorded(vm(100, "pve1"), rising, WEEK), recorded(vm(101, "pve1"), weekdays, WEEK)]
    cluster = parse_snapshot(snapshot(guests))
    past = recorded_load(cluster)
    coming = with_trends(past, cluster)
    assert coming.drifting == ["vm:100"]
    assert coming.cores[0][0] == pytest.approx(past.cores[0][-1], abs=0.01)
    assert coming.cores[0][-1] == 2, "no more than its cores"
    assert coming.cores[1] == past.cores[1]


def test_the_target_can_be_set():
    cluster = cluster_of((6, 3, 3))
    assert [tune(cluster, target=t)["verdict"] for t in ("", "40%")] == ["balance", "leave_off"]
    with pytest.raises(AnsibleFilterError, match="this is a percentage"):
        tune(cluster, target=0.2)


def test_api_keys():
    crs = tuning.tune(parse_snapshot(cluster_of((6, 0, 0)))).crs
    assert (crs["ha"], crs["ha-auto-rebalance-hold-duration"]) == ("dynamic", 12)


@pytest.mark.parametrize("hold", [1, 3, 7, 30])
def test_stretches_of_rounds_are_the_rounds_one_by_one(hold):
    rng = random.Random(hold)

    def restless(guest):
        return lambda time: abs(math.sin(time / 900 + guest["vmid"])) * rng.uniform(0.5, 1)

    settings = {"threshold": 8, "margin": 10, "hold-duration": hold}
    crs = {f"ha-auto-rebalance-{key}": value for key, value in settings.items()}
    crs |= {"ha": "dynamic", "ha-auto-rebalance": 1}
    cluster = parse_snapshot(cluster_of((6, 2, 1), restless, {"day": (60, 3 * HOUR)}, crs=crs))
    load = recorded_load(cluster)

    rounds, balancer, moves = Rounds(cluster), Balancer(), 0
    for sample in load.samples():
        demands = dict(zip(load.sids, zip(sample.cores, sample.memory, strict=True), strict=True))
        for _round in range(6):
            measured = dict.fromkeys(cluster.nodes, (0.2, GIB))
            for sid, service in rounds.scheduler.services.items():
                cores, memory = measured[service.node]
                measured[service.node] = cores + demands[sid][0], memory + demands[sid][1]
            rounds.scheduler.usage.measure(measured, demands)
            if (decision := balancer.run(rounds.scheduler)).reason is None:
                rounds.command(decision.pick)
                moves += 1
            rounds.play()

    setting = tuning_replay.Setting(8, 10, hold, "bruteforce")
    [candidate] = tuning_replay.replay(cluster, load, [setting], 10, exact=True)
    assert candidate.migrations == moves > 5
