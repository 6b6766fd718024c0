import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.rollout import drill_forecast
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import parse_policy
from support.clusters import enrolled, snapshot, vm
from support.direct_lab import DirectLab
from support.modules import run_module
from support.rollouts import cluster, configuration, power_states, roll, used_cluster

POWER = {"power_off": "off.yml", "power_on": "on.yml"}
GUESTS = [vm(100, "pve1"), vm(101, "pve2"), vm(102, "pve2"), vm(103, "pve3")]


def protected(**keys):
    return snapshot(GUESTS, **{"resources": enrolled(GUESTS), **keys})


class Drills:
    def __init__(self, lab, directory, **drills):
        self.lab, self.exercise = lab, {}
        self.options = {"drills": drills, "output_dir": directory, "timeout": 300}

    def __call__(self, phase, **params):
        options = {**self.options, "exercise": self.exercise, **params}
        result = run_module("drill_step", self.lab, phase=phase, **options)
        self.exercise = result["exercise"]
        return result


def test_unnamed_drills_are_simulated_and_write_nothing(start_lab, tmp_path):
    lab = start_lab(protected())
    drills = Drills(lab, tmp_path)
    assert drills("begin")["live"] == []
    outcomes = {one["name"]: one for one in drills("end")["outcomes"]}
    assert {one["status"] for one in outcomes.values()} == {"simulated"}
    assert (
        outcomes["maintenance"]["summary"]
        == "Draining pve2, HA would move 2 guests and leave none."
    )
    assert outcomes["node loss"]["summary"].endswith("after the loss of any one node.")
    assert lab.writes() == []


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"resources": enrolled(GUESTS[:2])}, "vm:102 (guest102) is outside HA"),
        (
            {
                "rules": [
                    {"rule": "only", "type": "node-affinity", "resources": "vm:101"}
                    | {"nodes": "pve2", "strict": 1}
                ]
            },
            "vm:101 (guest101) would find no node",
        ),
    ],
)
def test_a_loss_that_means_an_outage_must_be_accepted(start_lab, tmp_path, keys, why):
    lab = start_lab(protected(**keys), stepped=True)
    order = {"live": "node_loss", "node": "PVE2.example.com", **POWER}
    assert why in Drills(lab, tmp_path, **order)("begin", fails=True)["msg"]
    assert lab.writes() == []

    drills = Drills(lab, tmp_path, accept_outage="yes", **order)
    drills("begin")
    drills("before_loss")
    lab.event("node-down pve2")
    (outcome,) = drills("after_loss")["outcomes"]
    assert outcome["status"] == "done"
    assert "HA recovered 1 guest in 2 min" in outcome["summary"]


def test_a_loss_that_costs_quorum_is_refused_whatever_is_accepted(start_lab, tmp_path):
    lab = start_lab(snapshot(GUESTS[:3], nodes=("pve1", "pve2")))
    drills = Drills(lab, tmp_path, live="node_loss", node="pve2", accept_outage=True, **POWER)
    policy = {"accept": [{"finding": "too-few-nodes", "reason": "a test bed"}]}
    assert "may lose quorum" in drills("begin", policy=policy, fails=True)["msg"]


def test_a_loss_is_refused_where_a_guest_must_never_stop(start_lab, tmp_path):
    lab = start_lab(protected())
    drills = Drills(lab, tmp_path, live="node_loss", node="pve2", accept_outage=True, **POWER)
    refusal = drills("begin", policy={"never_shutdown": "101,103"}, fails=True)["msg"]
    assert "would stop vm:101 (guest101), which the policy's never_shutdown forbids" in refusal
    assert lab.writes() == []


def test_a_guest_that_does_not_come_up_fails_the_drill(start_lab, tmp_path):
    lab = start_lab(protected(), stepped=True)
    drills = Drills(lab, tmp_path, live="node_loss", node="pve2", **POWER)
    drills("begin")
    drills("before_loss")
    lab.event("start-fails 102", "node-down pve2")
    assert "vm:102 (guest102) did not end as forecast" in drills("after_loss", fails=True)["msg"]


def test_a_power_cut_that_does_nothing_is_no_pass(start_lab, tmp_path):
    lab = start_lab(protected(), stepped=True)
    drills = Drills(lab, tmp_path, live="node_loss", node="pve2", **POWER)
    drills("begin")
    drills("before_loss")
    assert "still shows pve2 as online" in drills("after_loss", timeout=1, fails=True)["msg"]


def test_check_mode_refuses_as_a_live_run_would_and_pauses_nothing(start_lab, tmp_path):
    lab = start_lab(used_cluster())
    assert Drills(lab, tmp_path, live="window")("begin", check=True)["live"] == []
    refused = Drills(lab, tmp_path, live="rollback")("begin", check=True, fails=True)
    assert "no baseline" in refused["msg"]
    assert lab.writes() == []


@pytest.mark.slow
def test_the_rollback_drill_ends_where_it_began_or_leaves_a_rollout_to_resume(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    roll(lab, tmp_path)
    before = configuration(lab), lab.cluster().notes, power_states(lab)
    drills = Drills(lab, tmp_path, live="rollback")
    drills("begin")
    assert "exactly to its baseline" in drills("rollback")["outcomes"][0]["summary"]
    drills("end")
    assert (configuration(lab), lab.cluster().notes, power_states(lab)) == before

    drills("begin")
    lab.event("fault refuse method=POST path=/cluster/ha/resources write=3")
    drills("rollback", fails=True)
    drills("end")
    assert not lab.cluster().crs.auto_rebalance
    assert roll(lab, tmp_path)["rollout"]["finished"]
    assert configuration(lab) == before[0]


@pytest.mark.parametrize(
    ("rules", "sentences"),
    [
        ([], "any one node."),
        (
            [
                {
                    "rule": "a",
                    "type": "node-affinity",
                    "resources": "vm:100",
                    "nodes": "pve1",
                    "strict": 1,
                }
            ],
            "any one of pve2 and pve3."
            " HA guests are at risk from the loss of pve1 (vm:100 would stay down).",
        ),
    ],
)
def test_the_forecast_of_a_node_loss_speaks_of_one_node_at_a_time(rules, sentences):
    report = drill_forecast._node_loss(parse_snapshot(protected(rules=rules)), parse_policy({}))
    assert report.summary == f"Every HA guest would run again after the loss of {sentences}"


def test_the_balance_drill_says_how_long_the_holds_take_and_outlasts_them(tmp_path):
    class HurriedLab(DirectLab):
        def exchange(self, request, node):
            if request.path.endswith("manager_status"):
                self.simulation.run_rounds(60)
            return super().exchange(request, node)

    guests = [vm(100 + n, "pve1", maxcpu=8, cpu=0.5) for n in range(3)]
    crs = {"ha": "dynamic", "ha-auto-rebalance": 1, "ha-auto-rebalance-hold-duration": 360}
    with HurriedLab(snapshot(guests, resources=enrolled(guests), crs=crs)) as lab:
        drills = Drills(lab, tmp_path, live="balance")
        drills("begin")
        result = drills("balance", timeout=1)
    assert "so this drill takes at least 2 h" in "\n".join(result["progress"])
    assert "after 2 migrations" in result["outcomes"][0]["summary"]
