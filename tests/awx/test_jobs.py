"""The job templates and the workflow, through ansible-runner against the lab."""

import json
import re
import sys

import pytest

from support import awkward
from support.awx import AWX, Controller
from support.clusters import enrolled, snapshot, vm
from support.collection import ROOT
from support.rollouts import configuration
from support.summaries import summary_in

GUESTS = [vm(100 + n, "pve1" if n < 4 else "pve2", name=f"app-{n}") for n in range(6)]
BALANCING = {"ha": "dynamic", "ha-auto-rebalance": 1, "ha-auto-rebalance-threshold": 90}
POLICY = {
    "crs": {"mode": "dynamic", "auto_rebalance": True, "threshold": 40},
    "resources": [{"guests": "all"}],
    "rollout": {"pilot": ["app-0"], "observe": "30m"},
}
WORK = [{"name": "Do the work", "ansible.builtin.command": "echo work"}]


@pytest.fixture
def start_awx(start_lab, tmp_path):
    def start(**keys):
        lab = start_lab(snapshot(GUESTS, **keys), round_seconds=0.1)
        files = {"policy.yml": json.dumps(POLICY), "work.yml": json.dumps(WORK)}
        return Controller(lab, tmp_path, files)

    return start


def launch(awx, *arguments, status="successful", **options):
    job = awx.launch(*arguments, **options)
    assert job.status == status, job.output
    return job


@pytest.mark.playbook
def test_the_reading_jobs_run_on_their_survey_defaults(start_awx, tmp_path):
    awx = start_awx(resources=enrolled(GUESTS))
    manual = (ROOT / "docs" / "awx.md").read_text()
    (keeping,) = re.findall(r"^- name: Keep the report\n[^`]*", manual, re.M)
    keeping = keeping.replace("/srv/reports", str(tmp_path))
    awx.inventory += f"reports ansible_connection=local ansible_python_interpreter={sys.executable}"
    awx.files["audit.yml"] = (AWX / "project" / "audit.yml").read_text() + keeping
    findings = launch(awx, "audit").artifacts["evenkeel_audit"]["findings"]
    page = (tmp_path / "job-1.html").read_text()
    assert findings
    assert all(one["id"] in page and one["message"] and one["remedy"] for one in findings)
    assert "rebalance_plan" in launch(awx, "rebalance").artifacts
    launch(awx, "guard")
    assert "dynamic" in summary_in(launch(awx, "drift", status="failed").output)
    assert not awx.lab.writes()


@pytest.mark.playbook
def test_a_cancelled_window_is_closed_by_its_workflows_recover(start_awx):
    awx = start_awx(resources=enrolled(GUESTS), crs=BALANCING)
    awx.lab.event("disarm-hangs")
    answers = {"maintenance_window_tasks": "work.yml", "maintenance_window_resource_mode": "freeze"}
    workflow = {"awx_workflow_job_id": 77}
    job = launch(
        awx,
        "window",
        answers,
        workflow,
        nodes=True,
        cancel_callback=lambda: awx.lab.cluster().manager.disarmed,
        settings={"pexpect_timeout": 0.5},
        status="canceled",
    )
    assert job.artifacts == {}
    # In AWX the next job is another container, which cannot see that this process is gone.
    notes = awx.lab.get("/cluster/options")["description"]
    machine = awx.lab.cluster().notes.entries["window"]["run"].partition("-")[0]
    awx.lab.put("/cluster/options", description=notes.replace(machine, "0" * 12))
    awx.lab.event("disarm-works")

    launch(awx, "recover", meta={"awx_workflow_job_id": 78})
    assert awx.lab.cluster().manager.disarmed
    launch(awx, "recover", meta=workflow)
    cluster = awx.lab.cluster()
    assert (cluster.manager.armed_state, cluster.crs.auto_rebalance) == ("armed", True)
    assert not cluster.notes.entries


@pytest.mark.slow
def test_the_workflow_hands_the_baseline_on_and_never_passes_an_observation(start_awx):
    awx = start_awx()
    seen = {}

    def approve_at_once(identifier):
        seen[identifier] = len(awx.lab.writes())
        return True

    assert awx.run_workflow("rollout", approve_at_once), [job.output for job in awx.jobs.values()][
        -2
    ]
    assert seen["approve-rules"] == 0
    assert list(awx.jobs)[-1] == "recover"
    status = {name: job.artifacts.get("evenkeel_rollout") for name, job in awx.jobs.items()}
    for stage in ("pilot", "full-scope"):
        assert status[f"start-{stage}"]["observing"]
        assert not status[f"judge-{stage}"]["observing"]
    assert status["judge-full-scope"]["finished"]
    assert awx.lab.cluster().crs.balancing

    pasted = json.dumps(awx.jobs["inventory"].artifacts, indent=2)
    job = launch(awx, "rollback", {"evenkeel_rollback": "baseline", "evenkeel_state": pasted})
    cluster = awx.lab.cluster()
    assert (cluster.crs.stored, cluster.resources) == ({}, {}), job.output


@pytest.mark.slow
def test_a_denied_approval_fails_the_workflow_and_a_new_one_takes_the_saved_state(start_awx):
    awx = start_awx()
    assert not awx.run_workflow("rollout", lambda _identifier: False)
    assert list(awx.jobs) == ["inventory", "recover-after-failure"]
    assert not awx.lab.writes()
    state = awx.jobs["inventory"].artifacts["evenkeel_state"]
    job = launch(awx, "rollout", {"evenkeel_saved_state": json.dumps(state), "evenkeel_steps": "1"})
    assert job.artifacts["evenkeel_state"]["baseline"] == state["baseline"]


@pytest.mark.slow
def test_the_approved_workflows_run_and_the_emergency_stop_needs_no_answer(start_awx):
    awx = start_awx(resources=enrolled(GUESTS), crs=BALANCING, lab={"version": "9.2.3"})
    answers = {"upgrade_nodes": "pve3", "upgrade_reboot": "always"}
    answers["upgrade_remaining_guests"] = "stop"
    assert awx.run_workflow("upgrade", answers=answers, nodes=True), awx.jobs["run"].output
    assert [reboot["node"] for reboot in awx.lab.reboots()] == ["pve3"]
    assert awx.run_workflow("apply"), awx.jobs["run"].output
    assert awx.lab.cluster().crs.threshold == 40
    launch(awx, "rollback")
    assert not awx.lab.cluster().crs.auto_rebalance


@pytest.mark.slow
@pytest.mark.parametrize("workflow", ["apply", "rollout"])
def test_a_guest_that_appears_while_the_approval_waits_is_not_enrolled(start_awx, workflow):
    awx = start_awx()

    def approve_late(_identifier):
        awx.lab.event("guest-created 200 pve1 name=newcomer")
        awx.lab.rounds(2)
        return True

    assert not awx.run_workflow(workflow, approve_late)
    first, bound = list(awx.jobs.values())[:2]
    assert "vm:105" in first.output
    assert "vm:105" in json.dumps(first.artifacts["evenkeel_plan"])
    assert (bound.status, "vm:200" in bound.output) == ("failed", True)
    assert not awx.lab.writes()


@pytest.mark.slow
def test_a_fleet_hands_on_each_clusters_state_and_plan_whatever_it_is_called(start_lab, tmp_path):
    labs = {name: start_lab(awkward.cluster(name), round_seconds=0.1) for name in ("no", "010")}
    before = {name: configuration(lab) for name, lab in labs.items()}
    awx = Controller(labs["no"], tmp_path, {"policy.yml": json.dumps(awkward.POLICY)})
    hosts = {name: {"evenkeel_api": lab.options} for name, lab in labs.items()}
    awx.inventory = json.dumps({"evenkeel_clusters": {"hosts": hosts}})

    first = launch(awx, "rollout", {"evenkeel_steps": "1-2", "evenkeel_tune": "no"})
    bound = {"evenkeel_steps": "3", "evenkeel_require_plan": "true"}
    second = launch(awx, "rollout", bound, meta=first.artifacts)
    assert all(configuration(lab) != before[name] for name, lab in labs.items())
    pasted = json.dumps(second.artifacts)
    launch(awx, "rollback", {"evenkeel_rollback": "baseline", "evenkeel_state": pasted})
    assert {name: configuration(lab) for name, lab in labs.items()} == before
