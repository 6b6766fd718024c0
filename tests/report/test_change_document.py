"""The head of the report, and what must not pass for current or for healthy."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.report.change.back_out import (
    Invocation,
)
from support.clusters import GIB, ct, enrolled, node, snapshot, stopped, vm
from support.maintenance import small_cluster
from support.modules import run_module
from support.reports import Page, drawn, lopsided, report_of
from support.rollouts import cluster, roll

POLICY = {
    "crs": "static",
    "resources": ["all", {"guests": [101], "ha_state": "stopped"}],
    "rules": [{"name": "there", "nodes": "pve2", "resources": [100, 102]}],
}


@pytest.fixture
def lab(direct_lab):
    guests = [vm(100, "pve1", name="web"), vm(101, "pve1", name="old"), ct(102, "pve1", name="dns")]
    return direct_lab(snapshot(guests, name="prod"))


def apply(run, **options):
    return run.module("policy_apply", policy=POLICY, allow_restarts=True, **options)


def audited(state, tmp_path):
    (tmp_path / "saved").write_text(json.dumps(state))
    return run_module("cluster_audit", None, snapshot_file=tmp_path / "saved", output_dir=tmp_path)


def test_the_head_has_all_that_a_board_asks_for(lab, run_on):
    checked = apply(run_on(lab), check=True)
    plan, report = json.loads(Path(checked["plan_file"]).read_text()), report_of(checked)
    change = report["change"]
    assert (change["plan_id"], change["policy_hash"]) == (plan["id"], plan["policy_hash"])
    assert (change["cluster"], change["time"]) == ("prod", plan["made"])
    [command] = change["back_out"]["commands"]
    head = Page(drawn(checked)).text.partition("The cluster now")[0]
    in_order = [
        *("prod", "As of 20", plan["id"], plan["policy_hash"]),
        *("mode from basic to static", "3 guests enrolled in HA", "1 rule created: there"),
        *("will be shut down old vm:101", "will restart dns ct:102", "will move web vm:100"),
        *("1 guest will be down until started again", "HA arms the watchdog", command["command"]),
        "It leaves vm:101 (old) in the power state",
    ]
    assert re.search(".*".join(map(re.escape, in_order)), head), head
    assert f"To back out: {command['command']}" in "\n".join(checked["progress"])

    done = apply(run_on(lab), approval={"plan_file": checked["plan_file"]})
    change = report_of(done)["change"]
    assert (change["status"], change["plan_id"]) == ("done", plan["id"])


def test_what_an_earlier_run_found_is_set_apart_and_dated(lab, run_on):
    first = report_of(run_on(lab).module("cluster_audit", policy=POLICY))
    lab.event("time-jump 86400")
    later = run_on(lab).module("cluster_capacity")
    report = report_of(later)
    assert (first["earlier"], set(report["earlier"])) == ([], {"assessment", "change"})
    assert report["cluster"]["time"] >= report["times"]["assessment"] + 86400
    current, old = Page(drawn(later)).text.split("Earlier: not current")
    assert "Capacity" in current
    for heading in ("Node load, at the audit and as forecast", "If a node is lost", "Findings"):
        assert (heading in current, f"{heading} not current: as of 20" in old) == (False, True)
    assert ("Ready" in current, "Policy hash" in current) == (False, False)


def test_a_reading_is_not_current_once_its_own_run_has_changed_the_cluster(direct_lab, tmp_path):
    lab = direct_lab(cluster())
    assert report_of(roll(lab, tmp_path, steps="1-2"))["earlier"] == []
    done = report_of(roll(lab, tmp_path))
    assert "assessment" in done["earlier"]
    assert done["cluster"]["time"] == lab.simulation.world.now


def test_a_snapshot_without_a_time_does_not_get_that_of_an_earlier_run(tmp_path):
    audited(lopsided(time=1_800_000_000), tmp_path)
    timeless = {key: value for key, value in lopsided().items() if key != "time"}
    assert "As of unknown" in Page(drawn(audited(timeless, tmp_path))).text


def test_an_audit_keeps_the_way_back_of_the_last_real_change(lab, run_on):
    [command] = report_of(apply(run_on(lab)))["change"]["back_out"]["commands"]
    for _twice in range(2):
        text = Page(drawn(run_on(lab).module("cluster_audit", tune=False))).text
    old = text.split("Earlier: not current")[1]
    assert ("done not current: as of 20" in old, command["command"] in old) == (True, True)


def test_nightly_runs_keep_a_waiting_plan_until_it_is_carried_out(lab, run_on):
    planned = report_of(apply(run_on(lab), check=True))["change"]
    files = []
    for _night in range(2):
        idle = run_on(lab).module("policy_apply", policy={"crs": "basic"}, check=True)
        current, old = Page(drawn(idle)).text.split("Earlier: not current")
        assert (planned["plan_id"] in current, planned["plan_id"] in old) == (False, True)
        assert report_of(idle)["last_plan"] == planned
        files.append(sorted(Path(idle["report_json"]).parent.iterdir()))
        lab.event("time-jump 86400")
    assert files[0] == files[1]
    assert "last_plan" not in report_of(apply(run_on(lab)))


def test_a_node_at_99_percent_of_its_memory_is_not_green(tmp_path):
    guests = [vm(100, "pve2")]
    state = snapshot(guests, resources=enrolled(guests))
    state["nodes"][2] |= {"mem": round(0.99 * state["nodes"][2]["maxmem"]), "cpu": 0.01}
    result = audited(state, tmp_path)
    page = drawn(result).read_text()
    risk = {"severity": "warning", "text": "pve3 uses 99 % of its memory.", "finding": None}
    assert risk in report_of(result)["change"]["risks"]
    assert '<dd class="toned bad">99%</dd>' in page
    assert '<span class="badge bad">99%' in page
    assert 'class="verdict good' not in page


def test_a_loss_that_fills_a_node_is_only_barely_survived(tmp_path):
    guests = [vm(100, "pve1", maxmem=30 * GIB, mem=30 * GIB)]
    nodes = [node(f"pve{n}", maxmem=64 * GIB, mem=31 * GIB, cpu=0.1) for n in (1, 2, 3)]
    state = snapshot(guests, resources=enrolled(guests)) | {"nodes": nodes}
    page = Page(drawn(audited(state, tmp_path)))
    assert ["pve1", "barely survived"] in [row[:2] for row in page.rows]
    assert "Node loss survived any one of 3" in page.text


def test_the_guests_that_a_drain_moves_are_a_risk_to_a_full_node(direct_lab, run_on):
    large = [vm(110 + n, f"pve{n + 1}", maxmem=28 * GIB, mem=28 * GIB) for n in range(3)]
    run = run_on(direct_lab(small_cluster(large)))
    run.roll(check=True, reboot="always")
    risks = " ".join(one["text"] for one in report_of(run.plan)["change"]["risks"])
    assert re.search(r"fill the memory of pve\d to 9\d % while pve\d is empty", risks)
    assert "the loss of one more costs the cluster its quorum" in risks


def test_lists_begin_with_their_worst_cases(tmp_path):
    managed = [vm(100 + n, f"pve{n + 1}") for n in range(3)] + [vm(900, "pve1")]
    outside = [vm(200, "pve1"), vm(201, "pve3"), vm(202, "pve3")]
    rule = {"rule": "only", "type": "node-affinity", "resources": "vm:900", "nodes": "pve1"}
    state = snapshot(managed + outside, resources=enrolled(managed), rules=[rule | {"strict": 1}])
    section = report_of(audited(state, tmp_path))["assessment"]
    assert [row["vmid"] for row in section["guests"]] == [900, 200, 201, 202, 100, 101, 102]
    fenced = [one["subjects"][0] for one in section["findings"] if one["id"] == "blast-radius"]
    assert fenced == ["pve3", "pve1"]


@pytest.mark.parametrize("text", ["/plain/out", '/a b/it\'s "x"', "/$(true);`x`=é", "/{{ 7*7 }}"])
def test_a_users_text_stays_one_value_in_a_command(text):
    command = Invocation(text, [text], text).command("play", directory=text)
    *words, assignment = shlex.split(command)
    assert words == ["ansible-playbook", "-i", text, "play", "--limit", text, "-e"]
    assert ("!unsafe" in assignment) == ("{{" in text)
    value = yaml.safe_load(assignment.replace("!unsafe ", ""))
    assert value == ("directory=/plain/out" if text == "/plain/out" else {"directory": text})


@pytest.mark.parametrize(("reboot", "outcomes"), [("always", ["started"]), ("if_needed", [])])
def test_a_guest_that_a_boot_has_started_stays_in_the_report(direct_lab, run_on, reboot, outcomes):
    idle = stopped(vm(200, "pve2", config={"onboot": 1}))
    run = run_on(direct_lab(small_cluster(outside_ha=[idle])))
    run.roll(["pve2"], reboot=reboot)
    guests = report_of(run.plan)["change"]["guests"]
    assert [row["outcome"] for row in guests if row["sid"] == "vm:200"] == outcomes
