"""The table in docs/privileges.md is enough for each playbook's modules, and no more than that."""

import re

import pytest

from support import drains, maintenance, rollouts
from support.clusters import enrolled, snapshot, vm
from support.collection import ROOT
from support.lab import AUDITOR
from support.modules import run_module

BUSY = [vm(100 + n, "pve1", maxcpu=4, cpu=0.9) for n in range(3)]
POLICY = {
    "crs": {"auto_rebalance": True, "threshold": 80},
    "resources": [{"guests": "all", "max_restart": 2}],
    "rollout": {"observe": "1m"},
}


def documented():
    table = (ROOT / "docs" / "privileges.md").read_text().split("| Playbook |")[1].split("\n\n")[0]
    rows = (line.split("|")[1:3] for line in table.splitlines()[2:])
    return {
        playbook: re.findall(r"`(.+?)`", privileges)
        for playbooks, privileges in rows
        for playbook in re.findall(r"`(.+?)`", playbooks)
    }


def one(module, **params):
    def run(lab, token, directory):
        output = (
            {} if module in ("policy_apply", "maintenance_window") else {"output_dir": directory}
        )
        result = run_module(module, lab, fails=None, **token, **output, **params)
        return result["msg"] if result.get("failed") else None

    return run


def steps(work):
    def outcome(lab, token, _directory):
        run = maintenance.Run(lab, **token)
        try:
            work(run)
        except maintenance.Failed as failure:
            return str(failure)
        finally:
            run.end()

    return outcome


def rollout(**params):
    def outcome(lab, token, directory):
        result = rollouts.roll(lab, directory, POLICY, fails=None, **token, **params)
        return result["msg"] if result.get("failed") else None

    return outcome


OPEN = {"state": "open", "resource_mode": "freeze", "across_runs": True}
RUNS = {
    "audit": one("cluster_audit", tune=False),
    "monitor": one("cluster_metrics"),
    "export": one("policy_export"),
    "apply": one("policy_apply", policy=POLICY),
    "rollout": rollout(),
    "rollback": one("rollout_rollback"),
    "guard": one("balancer_guard", policy={"quiet_hours": ["00:00-24:00"]}),
    "rebalance": one("rebalance", level="automatic", quiet_period=0, settle=0, max_moves=1),
    "disarm": one("maintenance_window", **OPEN),
    "maintenance_window": one("maintenance_window", **OPEN),
    "arm": one("maintenance_window", state="closed", across_runs=True),
    "upgrade": steps(lambda run: run.roll(["pve3"], reboot="always")),
    "drain": steps(lambda run: drains.drain(run, "pve1")),
    "undrain": steps(lambda run: drains.undrain(run, "pve1")),
}
# These two undo another, and do what they can for safety before they miss a privilege.
UNDOES = {
    "rollback": rollout(steps="1-4"),
    "arm": RUNS["disarm"],
}


@pytest.mark.slow
@pytest.mark.parametrize(("playbook", "privileges"), documented().items())
def test_least_privileges(start_lab, tmp_path, playbook, privileges):
    crs = maintenance.BALANCING | {"ha-auto-rebalance-threshold": 100}
    lab = start_lab(snapshot(BUSY, resources=enrolled(BUSY), crs=crs), stepped=True)
    if playbook == "rollback":
        assert UNDOES[playbook](lab, {}, tmp_path) is None
    if playbook == "undrain":
        assert RUNS["drain"](lab, {}, tmp_path) is None
    for lacking in (*privileges, None):
        if playbook == "arm":
            assert UNDOES[playbook](lab, {}, tmp_path) is None
        earlier = len(lab.writes())
        token = lab.token([*AUDITOR, *(set(privileges) - {lacking})])
        failure = RUNS[playbook](lab, token, tmp_path)
        wrote = len(lab.writes()) > earlier
        if lacking:
            assert f"lacks {lacking}" in str(failure)
            assert not wrote or playbook in UNDOES
        else:
            assert (failure, wrote) == (None, bool(privileges))
    assert 403 not in {request["status"] for request in lab.requests()}


def test_the_emergency_stop_needs_only_sys_modify(start_lab, tmp_path):
    lab = start_lab(maintenance.small_cluster())
    rollouts.roll_back(lab, tmp_path, to="balancer", **lab.token([*AUDITOR, "Sys.Modify"]))
    assert not lab.cluster().crs.auto_rebalance
