"""Many clusters in one run: each with its own credentials, policy and state."""

import json

import pytest

from support.playbooks import run_playbook
from support.reports import Page, lopsided

COLUMNS = ["Cluster", "Version", "Mode", "Balancer", "Imbalance", "Verdict", "Rollout", "Last run"]


def write_inventory(directory, hosts):
    (directory / "fleet.json").write_text(json.dumps({"evenkeel_clusters": {"hosts": hosts}}))
    return ["-i", "fleet.json"]


def overview(directory):
    header, *rows = Page(directory / "evenkeel-output/index.html").rows
    assert header == COLUMNS
    return {row[0]: dict(zip(COLUMNS, row, strict=True)) for row in rows}


def policy(threshold):
    crs = {"mode": "dynamic", "auto_rebalance": True, "threshold": threshold, "margin": 1}
    return {"crs": crs, "rollout": {"pilot": [100], "observe": "24h"}}


@pytest.mark.playbook
def test_failures_are_shown_and_the_shells_variables_reach_no_cluster(start_lab, tmp_path):
    good, bystander = start_lab(lopsided()), start_lab(lopsided())
    secret = good.options["api_token_secret"]
    hosts = {
        "good": {"evenkeel_api": good.options},
        "no-api": {},
        "no-secret": {"evenkeel_api": {**bystander.options, "api_token_secret": ""}},
        "no-policy": {"evenkeel_api": good.options, "evenkeel_policy_file": "<i>gone.yml"},
        "no-variable": {"evenkeel_api": {**good.options, "api_host": "{{ forgotten }}"}},
    }
    arguments = write_inventory(tmp_path, hosts)
    before = bystander.requests()
    told = run_playbook("evenkeel.pve.audit", tmp_path, bystander.env, None, arguments, fails=True)

    assert bystander.requests() == before
    lines = overview(tmp_path)
    assert (lines["good"]["Mode"], lines["good"]["Rollout"]) == ("basic", "not started")
    assert lines["good"]["Verdict"].startswith("ready")
    assert [line["Last run"].split()[0] for line in lines.values()] == ["ok", *["failed"] * 4]
    assert "evenkeel_api" in lines["no-api"]["Last run"]
    assert "<i>gone.yml" in lines["no-policy"]["Last run"]
    assert "'forgotten' is undefined" in lines["no-variable"]["Last run"]
    files = [path.read_text() for path in tmp_path.glob("evenkeel-output/**/*.*")]
    assert not any(secret in text for text in [told, *files])


@pytest.mark.slow
@pytest.mark.playbook
def test_ten_clusters_with_one_name(start_lab, tmp_path):
    healthy = ["site0", "site1", "site3", "site6"]
    labs = {
        host: start_lab(lopsided(), round_seconds=1 if host in healthy else 0)
        for host in (f"site{n}" for n in range(10))
    }
    thresholds = {host: 11 + n for n, host in enumerate(labs)}
    hosts = {
        host: {"evenkeel_api": {**lab.options, "api_retry_timeout": 0}}
        | {"evenkeel_policy": policy(thresholds[host])}
        for host, lab in labs.items()
    }
    arguments = [*write_inventory(tmp_path, hosts), "--forks", "4"]

    def run(playbook, **variables):
        variables |= {"evenkeel_serial": [1, "100%"], "evenkeel_tune": False}
        return run_playbook(f"evenkeel.pve.{playbook}", tmp_path, {}, variables, arguments, True)

    labs["site0"].event("api-down")
    run("rollout")
    assert [lab.requests() for lab in labs.values()][1:] == [[]] * 9
    assert {line["Last run"] for line in list(overview(tmp_path).values())[1:]} == {"not run"}

    labs["site0"].event("api-up")
    labs["site4"].event("api-down")
    labs["site7"].event("version pve2 9.1.4")
    hosts["site2"]["evenkeel_api"]["api_token_secret"] = labs["site3"].options["api_token_secret"]
    hosts["site5"]["evenkeel_api"]["ca_path"] = labs["site6"].options["ca_path"]
    hosts["site8"]["evenkeel_policy"]["crs"]["treshold"] = 5
    hosts["site9"]["evenkeel_api"] |= labs["site9"].token("Sys.Audit")
    write_inventory(tmp_path, hosts)
    run("audit")
    lines = overview(tmp_path)
    assert (lines["site4"]["Verdict"], lines["site7"]["Verdict"]) == ("unknown", "not ready")
    assert "9.1.4" in lines["site7"]["Version"]
    assert not any(lab.writes() for lab in labs.values())

    run("rollout")
    lines, states = overview(tmp_path), {}
    for host in healthy:
        crs = labs[host].cluster().crs
        assert (crs.balancing, crs.threshold) == (True, thresholds[host])
        assert (lines[host]["Mode"], lines[host]["Last run"][:2]) == ("dynamic", "ok")
        assert lines[host]["Rollout"] == "step 5 (pilot), observing"
        states[host] = json.loads((tmp_path / f"evenkeel-output/{host}/state.json").read_text())
    assert len({state["id"] for state in states.values()}) == len(healthy)

    for host in healthy:
        hosts[host]["evenkeel_policy"]["resources"] = [{"guests": 101, "comment": host}]
    write_inventory(tmp_path, hosts)
    run("apply")
    assert [labs[host].cluster().resources["vm:101"].comment for host in healthy] == healthy
    failed = [host for host, line in overview(tmp_path).items() if "failed" in line["Last run"]]
    assert failed == [host for host in labs if host not in healthy]
    assert not any(labs[host].writes() for host in failed)
