import json
from pathlib import Path

import pytest
import yaml

from ansible_collections.evenkeel.pve.plugins.module_utils._workflows import audit as operation
from support.clusters import GIB, enrolled, node, snapshot, vm
from support.modules import run_module
from support.playbooks import run_playbook
from support.reports import BALANCING, Page, drawn, lopsided

AUDITOR = "Sys.Audit,VM.Audit,Pool.Audit,Datastore.Audit,Mapping.Audit,SDN.Audit"


@pytest.fixture
def audit_file(tmp_path):
    def run(cluster, dump=json.dumps, **options):
        (tmp_path / "saved").write_text(dump(cluster))
        files = {"snapshot_file": tmp_path / "saved", "output_dir": tmp_path / "out"}
        return run_module("cluster_audit", None, **files, **options)

    return run


def assessment_in(result):
    return json.loads(Path(result["report_json"]).read_text())["assessment"]


def overcommitted():
    guests = [vm(100 + n, f"pve{n + 1}", maxmem=48 * GIB, mem=40 * GIB) for n in range(3)]
    return snapshot(guests, name="tight", resources=enrolled(guests))


def test_an_auditor_only_reads_and_the_saved_snapshot_gives_the_same(start_lab, tmp_path):
    lab = start_lab(lopsided())
    live = run_module(
        "cluster_audit", lab, **lab.token(AUDITOR), output_dir=tmp_path, save_snapshot="yes"
    )
    assert (lab.writes(), live["changed"], live["verdict"]["counts"]["unknown"]) == ([], False, 0)
    assert live["recommended"]["auto_rebalance"] is True
    saved = run_module(
        "cluster_audit", None, snapshot_file=live["snapshot_file"], output_dir=tmp_path / "again"
    )
    assert assessment_in(saved) == assessment_in(live)


def test_a_weak_token_gets_no_verdict(start_lab, tmp_path):
    lab = start_lab(lopsided())
    token = lab.token("Sys.Audit")
    result = run_module("cluster_audit", lab, **token, output_dir=tmp_path, fails=True)
    assert "VM.Audit" in result["msg"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("most", "tune", "said"),
    [(6, "", None), (5, "auto", "evenkeel_tune=true"), (5, "true", None), (6, "no", "as asked")],
)
def test_guest_history_is_read_only_for_tuning(start_lab, tmp_path, monkeypatch, most, tune, said):
    monkeypatch.setattr(operation, "MOST_GUESTS_TUNED_UNASKED", most)
    lab = start_lab(lopsided())
    result = run_module("cluster_audit", lab, output_dir=tmp_path, tune=tune)
    paths = [request["path"] for request in lab.requests()]
    assert any("/qemu/" in path and "rrddata" in path for path in paths) == (said is None)
    assert set(assessment_in(result)["history"]) == {"day", "week"}
    if said:
        assert said in "".join(result["progress"])
        assert said in Page(drawn(result)).text


def test_a_balancer_that_is_off_is_forecast_as_if_on(audit_file):
    off, on = (assessment_in(audit_file(lopsided(crs=crs))) for crs in ({}, BALANCING))
    assert (off["forecast"]["supposed"], on["forecast"]["supposed"]) == (True, False)
    assert (off["forecast"]["threshold"], on["forecast"]["threshold"]) == (30, 20)
    assert [row["now"]["guests"] for row in on["loads"]] == [6, 0, 0]
    assert [row["forecast"]["guests"] for row in on["loads"]] == [2, 2, 2]
    assert off["forecast"]["moves"]


def test_moves_by_a_rule_are_told_from_the_balancers(audit_file):
    rule = {"name": "there", "type": "node-affinity", "resources": [100], "nodes": ["pve3"]}
    page = Page(drawn(audit_file(lopsided(crs=BALANCING), policy={"rules": [rule]})))
    moves = [row for row in page.rows if row[4:5] == ["live"]]
    assert moves[0][1:6] == ["appa vm:100", "pve1", "pve3", "live", "HA rules"]
    assert [row[5] for row in moves[1:]] == ["balancer"] * 3
    assert "The policy makes 1 change Change create rule there" in page.text


def test_a_blocker_leads_the_page_and_fails_only_when_asked(audit_file):
    result = audit_file(overcommitted())
    page = Page(drawn(result))
    assert not result["ready"]
    assert page.text.index("Not ready") < page.text.index("failover-memory")
    assert page.text.index("failover-memory") < page.text.index("Node load,")
    assert sum(row[1] == "not survived" and "27 GiB short" in row[2] for row in page.rows) == 3
    assert sum(any(cell.startswith("no room on") for cell in row) for row in page.rows) == 3

    failed = audit_file(overcommitted(), fail_on="Blocker", fails=True)
    assert "failover-memory" in failed["msg"]
    assert (failed["ready"], failed["report_json"]) == (False, result["report_json"])
    waiver = {"accept": [{"finding": "failover-memory", "reason": "memory is on order"}]}
    accepted = audit_file(overcommitted(), fail_on="blocker", policy=waiver)
    assert "memory is on order" in Page(drawn(accepted)).text


def test_a_node_whose_guests_all_stay_down_is_not_shown_as_survived(audit_file):
    guests = [vm(100, "pve1"), vm(101, "pve2")]
    page = Page(drawn(audit_file(snapshot(guests, resources=enrolled(guests[:1])))))
    outcomes = [row[1] for row in page.rows if row[1] in ("survived", "unprotected")]
    assert outcomes == ["survived", "unprotected", "survived"]
    assert "2 of 3 1 with no guest under HA" in page.text
    assert "audit with a policy that enrols" in "".join(audit_file(snapshot(guests))["progress"])


def test_what_a_snapshot_lacks_shows_as_unknown(audit_file):
    bare = {"nodes": [node(f"pve{n}") for n in (1, 2, 3)], "guests": [vm(100, "pve1")]}
    bare["resources"] = enrolled(bare["guests"])
    result = audit_file(bare, dump=yaml.safe_dump)
    page = Page(drawn(result))
    assert "Imbalance unknown" in page.text
    assert "There is no forecast" in page.text
    assert ["pve1", "unknown"] in [row[:2] for row in page.rows]
    assert " 0%" not in page.text


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"nodes": [', {}, "neither JSON nor YAML"),
        ("crs: {mode: dynamic}", {}, "not a snapshot"),
        ("{}", {"tune": "maybe"}, "tune: expected true or false"),
        ("{}", {"fail_on": "blockers"}, "Did you mean 'blocker'?"),
        ("{}", {"save_snapshot": True}, "Leave one of them out"),
    ],
)
def test_bad_input_is_named(audit_file, content, options, message):
    assert message in audit_file(content, dump=str, fails=True, **options)["msg"]


@pytest.mark.parametrize(
    ("damage", "kept"),
    [
        (lambda text: text, True),
        (lambda text: text[:99], False),
        (lambda text: text.replace('"alpha"', '"another"'), False),
    ],
)
def test_other_sections_stay_unless_damaged_or_of_another_cluster(audit_file, damage, kept):
    path = Path(audit_file(lopsided())["report_json"])
    section = {"title": "Rollout", "summary": "Went well.", "steps": []}
    path.write_text(damage(json.dumps(json.loads(path.read_text()) | {"rollout": section})))
    assert ("Went well." in Page(drawn(audit_file(lopsided()))).text) == kept


def test_a_failed_step_comes_before_an_audit_that_was_ready(audit_file):
    result = audit_file(lopsided())
    path = Path(result["report_json"])
    step = {"number": 5, "name": "pilot", "status": "failed", "summary": "A guest bounced."}
    section = {"title": "Rollout", "summary": "", "steps": [step]}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"rollout": section}))
    text = Page(drawn(result)).text
    assert text.index("Rollout: pilot failed A guest bounced.") < text.index("Audit: ")


def test_a_clusters_name_cannot_leave_the_directory(audit_file, tmp_path):
    report = Path(audit_file(lopsided(name="../../x"))["report_json"])
    assert report.resolve().parents[1] == tmp_path / "out"


@pytest.mark.playbook
def test_the_playbook_on_a_lab_and_then_on_its_snapshot(start_lab, tmp_path):
    lab = start_lab(lopsided())
    told = run_playbook("evenkeel.pve.audit", tmp_path, lab.env, {"audit_save_snapshot": "true"})
    assert f"Report: {tmp_path}/evenkeel-output/alpha/report.html" in told
    assert "without a policy" in Page(tmp_path / "evenkeel-output/alpha/report.html").text
    assert lab.writes() == []

    (tmp_path / "policy.yml").write_text(
        "crs: {mode: dynamic, auto_rebalance: true, threshold: 25}"
    )
    variables = {
        "audit_snapshot_file": "evenkeel-output/alpha/snapshot.json",
        "evenkeel_policy_file": "policy.yml",
        "evenkeel_output_dir": "second",
    }
    run_playbook("evenkeel.pve.audit", tmp_path, variables=variables, arguments=["--check"])
    assert "with threshold 25%" in Page(tmp_path / "second/alpha/report.html").text
