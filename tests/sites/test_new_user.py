"""Three clusters shaped like real ones, taken from the first audit to a rollback."""

import gzip
import json
import re
from pathlib import Path

import pytest
import yaml

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read import observe, waiting
from support.direct_lab import DirectLab
from support.direct_runs import DirectRun
from support.maintenance import Failed, LabClock
from support.modules import run_module
from support.policies import with_remedies
from support.reports import moves_in_lab, moves_in_report, report_of
from support.rollouts import configuration, power_states, roll, roll_back

HERE = Path(__file__).parent


@pytest.fixture(
    params=[
        "two-nodes-qdevice",
        "zfs-three-nodes",
        pytest.param("ceph-two-rooms", marks=pytest.mark.slow),
    ]
)
def site(request, monkeypatch):
    clock = LabClock()
    clock.stride = 3
    monkeypatch.setattr("support.maintenance.TIMEOUT", 1800)
    for module in (waiting, observe):
        monkeypatch.setattr(module, "time", clock)
    snapshot = json.loads(gzip.decompress((HERE / f"{request.param}.json.gz").read_bytes()))
    with DirectLab(snapshot) as clock.lab:
        yield clock.lab, yaml.safe_load((HERE / f"{request.param}.yml").read_text())


def stopped_since(lab, count):
    return {
        task["id"] for task in lab.tasks()[count:] if task["type"].endswith(("stop", "shutdown"))
    }


def test_from_the_audit_to_a_rollback(site, tmp_path):
    lab, policy = site
    before, power = configuration(lab), power_states(lab)

    def run(name, **params):
        return run_module(name, lab, policy=policy, output_dir=tmp_path, **params)

    findings = run("cluster_audit", tune=False)["findings"]
    policy = with_remedies(policy, [one for one in findings if one["severity"] != "info"])
    # No policy gives a node another network card.
    policy["accept"] = [{"finding": "corosync-shared-link", "reason": "one card in each node"}]
    assert run("cluster_audit", tune=False, fail_on="blocker")["ready"]
    rolled = roll(lab, tmp_path, policy, timeout=1800)
    assert rolled["rollout"]["finished"]
    assert moves_in_report(rolled) == moves_in_lab(lab)
    # The balancer's moves depend on the load by then, and a rule's do not.
    forecast = report_of(rolled)["assessment"]["forecast"]["moves"]
    ruled = {(one["sid"], one["target"]) for one in forecast if not one["by_balancer"]}
    assert ruled <= set(moves_in_lab(lab))
    assert run("policy_apply", check=True, fail_on_drift=True)["drift"] == []
    assert (power_states(lab), stopped_since(lab, 0)) == (power, set())

    maintenance, nodes = DirectRun(lab), list(lab.cluster().nodes)
    try:
        # Each site has guests that cannot leave their node, and none is shut down unasked.
        with pytest.raises(Failed, match="remaining_guests"):
            maintenance.roll(nodes, policy=policy)
        assert stopped_since(lab, 0) == set()
        maintenance.roll(nodes, policy=policy, remaining_guests="migrate_or_shutdown")
    finally:
        maintenance.end()
    assert list(maintenance.returned) == maintenance.plan["order"]
    assert power_states(lab) == power
    plan = "\n".join(maintenance.plan["progress"])
    named = re.findall(r"^  \w+:(\d+) .*(?:is shut down|it restarts)", plan, re.M)
    assert set() < stopped_since(lab, 0) <= set(named)

    tasks = len(lab.tasks())
    roll_back(lab, tmp_path)
    lab.rounds(30)
    assert configuration(lab) == before
    assert (power_states(lab), stopped_since(lab, tasks)) == (power, set())
