"""The command at the head of the report takes the change back."""

import itertools
import re
import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.report.change.back_out import (
    of_moves,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.desired import in_effect
from support.clusters import ct, enrolled, snapshot, vm
from support.maintenance import Failed, placement, small_cluster
from support.modules import run_module
from support.playbooks import playbook_environment, run_playbook
from support.reports import BALANCING, Page, drawn, lopsided, report_of
from support.rollouts import configuration, roll, used_cluster

AWKWARD = 'it\'s {{ 7*7 }} "out"; $(true)'
GUESTS = [vm(100, "pve1"), vm(101, "pve1"), vm(102, "pve2"), ct(103, "pve3"), vm(104, "pve3")]
IN_USE = {
    "name": "prod",
    "crs": {**BALANCING, "ha-auto-rebalance-threshold": 95},
    "resources": [{"sid": "vm:100", "comment": AWKWARD, "max_restart": 3}, *enrolled(GUESTS[1:4])],
    "rules": [
        {"rule": "home", "type": "node-affinity", "resources": "ct:103", "nodes": "pve3:2,pve1"},
    ],
}
STARTED = {"guests": [102], "ha_state": "started"}
POLICIES = {
    "crs": {"crs": {"mode": "static", "auto_rebalance": False, "margin": 7}},
    "no crs": {"crs": {"state": "absent"}},
    "enrol": {"resources": "all", "rules": [{"name": "new", "nodes": "pve2", "resources": [104]}]},
    "edit": {"resources": [{"guests": [100, 101], "comment": "x", "auto_rebalance": False}]},
    "power": {"resources": [{"guests": [102], "ha_state": "stopped"}]},
    "remove": {"resources": [{"guests": [100, 103], "state": "absent"}]},
    "rule": {"rules": [{"name": "home", "nodes": "pve2", "strict": True, "comment": "y"}]},
}


class Loader(yaml.SafeLoader):
    pass


Loader.add_constructor("!unsafe", Loader.construct_scalar)


def back_out_of(result):
    return report_of(result)["change"]["back_out"]


def parsed(command):
    _program, playbook, *words = shlex.split(command["command"])
    return playbook, {k: yaml.safe_load(v) for k, v in (word.split("=") for word in words[1::2])}


def follow(lab, command):
    """The saved playbook's own tasks, in this process."""
    playbook, variables = parsed(command)
    [play] = yaml.load(Path(playbook).read_text(), Loader)
    for task in play["tasks"][2:]:
        [module] = (key for key in task if key.startswith("evenkeel.pve."))
        given = {key: variables.get(f"evenkeel_{key}") for key in task[module]}
        options = {k: given[k] if "default(omit)" in str(v) else v for k, v in task[module].items()}
        run_module(module.rpartition(".")[2], lab, **options)


def in_force(lab):
    crs, resources, rules = configuration(lab)
    fields = ("state", "failback", "auto_rebalance", "max_restart", "max_relocate", "comment")
    return (
        (crs.mode, crs.auto_rebalance, crs.threshold, crs.margin),
        {sid: [in_effect(one, name) for name in fields] for sid, one in resources.items()},
        {name: (r.resources, r.nodes, bool(r.strict), r.comment) for name, r in rules.items()},
    )


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("from_the_check", [True, False])
def test_apply_is_backed_out(direct_lab, name, from_the_check):
    lab = direct_lab(snapshot(GUESTS, **IN_USE))
    before, options = in_force(lab), {"policy": POLICIES[name], "allow_restarts": True}
    planned = back_out_of(run_module("policy_apply", lab, check=True, **options))
    made = back_out_of(run_module("policy_apply", lab, **options))
    lab.rounds(10)
    assert in_force(lab) != before
    [command] = (planned if from_the_check else made)["commands"]
    follow(lab, command)
    if name in ("crs", "no crs"):  # the balancer goes on again, and would restart the container
        assert "it pins a guest" in made["limits"][-1]
        before[1]["ct:103"][2] = False
    assert in_force(lab) == before
    needs = {"crs": ["balancer_on"], "no crs": ["balancer_on"], "edit": ["balancer_on"]}
    needs["rule"] = ["allow_restarts"]
    assert list(parsed(command)[1]) == [f"evenkeel_{one}" for one in needs.get(name, ())]


def test_half_an_apply_is_backed_out(direct_lab):
    lab = direct_lab(snapshot(GUESTS, **IN_USE))
    before = in_force(lab)
    lab.event("fault refuse method=POST path=/cluster/ha/rules")
    stopped = run_module("policy_apply", lab, policy=POLICIES["enrol"], fails=True)
    assert (report_of(stopped)["change"]["status"], in_force(lab) != before) == ("failed", True)
    follow(lab, *back_out_of(stopped)["commands"])
    assert in_force(lab) == before


@pytest.mark.parametrize("writes_before", [0, 1, 2])
def test_what_others_did_during_an_apply_is_not_backed_out(direct_lab, monkeypatch, writes_before):
    def others(lab):
        for path, fields in {
            "/cluster/ha/resources/vm:101": {"state": "started"},
            "/cluster/ha/resources/vm:102": {"max_restart": 7},
            "/cluster/options": {"crs": "ha=dynamic,ha-auto-rebalance=0"},
        }.items():
            lab.send("PUT", path, fields)

    def meddling(request, node):
        is_write = request.method != "GET" and "/cluster/ha/" in request.path
        if is_write and next(ha_writes) == writes_before:
            busy.append(True)
            others(lab)
        return exchange(request, node)

    def started():
        lab = direct_lab(snapshot(GUESTS, **IN_USE))
        lab.send("PUT", "/cluster/ha/resources/vm:101", {"state": "stopped"})
        return lab

    others(without_us := started())
    expected, lab = in_force(without_us), started()
    exchange, ha_writes, busy = lab.exchange, itertools.count(), []
    monkeypatch.setattr(lab, "exchange", meddling)
    policy = {"resources": [{"guests": [100, 101, 104], "comment": "ours"}]}
    [command] = back_out_of(run_module("policy_apply", lab, policy=policy))["commands"]
    assert (busy, parsed(command)[1]) == ([True], {})
    follow(lab, command)
    assert in_force(lab) == expected


def test_a_back_out_that_stops_a_guest_says_so_beside_its_command(direct_lab):
    lab = direct_lab(snapshot(GUESTS, **IN_USE))
    assert "It stops" not in str(run_module("policy_apply", lab, policy=POLICIES["power"]))
    done = run_module("policy_apply", lab, policy={"resources": [STARTED]})
    assert back_out_of(done)["limits"][0].startswith("It stops vm:102")
    assert re.search(r"To back out: .*\n  It stops vm:102", "\n".join(done["progress"]))


def test_rebalancing_is_backed_out(direct_lab, tmp_path):
    lab, folder = direct_lab(lopsided()), tmp_path / "own"
    before = placement(lab)
    done = run_module("rebalance", lab, quiet_period="0s", output_dir=folder)
    assert placement(lab) != before
    follow(lab, *back_out_of(done)["commands"])
    assert placement(lab) == before
    assert [path.parent.parent for path in tmp_path.rglob("moves.json")] == [folder]


def test_moving_a_container_back_is_told_as_a_restart():
    cluster = parse_snapshot(snapshot(GUESTS, **IN_USE))
    moves = [SimpleNamespace(sids=[s], source="pve2", spread=None) for s in ("vm:100", "ct:103")]
    assert of_moves(cluster, moves).limits[0] == f"It restarts {cluster.label('ct:103')} once more."


def test_a_rollout_is_backed_out(direct_lab, tmp_path):
    lab = direct_lab(used_cluster())
    before = configuration(lab)
    planned = back_out_of(roll(lab, tmp_path, check=True))
    assert back_out_of(roll(lab, tmp_path, steps="1-4")) == planned
    (playbook, whole), (_same, stop) = map(parsed, planned["commands"])
    assert (playbook, stop) == ("evenkeel.pve.rollback", {"evenkeel_rollback": "balancer"})
    assert "evenkeel_balancer_on=true" in planned["limits"][-1]
    options = {"to": whole["evenkeel_rollback"], "output_dir": whole["evenkeel_output_dir"]}
    undone = run_module("rollout_rollback", lab, balancer_on=True, **options)
    assert configuration(lab) == before
    assert "No command backs a rollback out" in Page(drawn(undone)).text


def test_without_its_state_a_rollout_offers_only_the_stop(direct_lab, tmp_path):
    lab = direct_lab(used_cluster())
    roll(lab, tmp_path, steps="1-3")
    way = back_out_of(roll(lab, tmp_path / "elsewhere", steps="4"))
    assert [parsed(one)[1] for one in way["commands"]] == [{"evenkeel_rollback": "balancer"}]
    assert "No command takes the rest back" in way["limits"][0]


def test_rolling_work_that_stopped_is_recovered_but_its_tasks_are_not(direct_lab, run_on):
    lab = direct_lab(small_cluster())
    Path("work.yml").write_text("- ansible.builtin.raw: echo\n")
    before, run = placement(lab), run_on(lab)
    run.at["verify"] = Failed
    with pytest.raises(Failed):
        run.roll(tasks="work.yml")
    change = report_of(run.plan)["change"]
    assert change["remark"] == "It stopped at pve2. It did not touch pve3 and pve1."
    assert [(row["sid"], row["outcome"]) for row in change["guests"]] == [("vm:101", "moved")]
    assert [risk["text"] for risk in change["risks"]] == ["pve2 is still out of service."]
    assert "No command takes back what the tasks do." in change["back_out"]["limits"]
    assert [parsed(one) for one in change["back_out"]["commands"]] == [("evenkeel.pve.recover", {})]
    run_on(lab).recover()
    assert placement(lab) == before


@pytest.mark.playbook
def test_the_commands_work_in_a_shell_and_on_their_own_cluster_only(start_lab, tmp_path):
    labs = {name: start_lab(snapshot(GUESTS, **IN_USE)) for name in ("east", "west")}
    inventory, before = tmp_path / "a fleet's.yml", in_force(labs["east"])

    def reach(**hosts):
        members = {name: {"evenkeel_api": lab.options} for name, lab in hosts.items()}
        fleet = {"hosts": members, "vars": {"evenkeel_prune": False}}
        inventory.write_text(yaml.safe_dump({"evenkeel_clusters": fleet}))

    def in_shell(command):
        environment = playbook_environment()
        return subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)

    reach(**labs)
    given = {"evenkeel_policy": POLICIES["edit"], "evenkeel_output_dir": "it's out; $(true)"}
    run_playbook("evenkeel.pve.apply", tmp_path, None, given, ["-i", inventory.name, "--check"])
    for lab in labs.values():
        run_module("ha_policy", lab, policy=POLICIES["edit"])
    report = {"report_json": tmp_path / given["evenkeel_output_dir"] / "east/report.json"}
    [command] = (one["command"] for one in back_out_of(report)["commands"])

    reach(east=labs["west"])
    assert "This is for another cluster" in in_shell(command).stdout
    reach(**labs)
    done = in_shell(command)
    assert done.returncode == 0, done.stdout
    assert in_force(labs["east"]) == before != in_force(labs["west"])
