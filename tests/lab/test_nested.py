"""The molecule scenario `nested`, with labs standing in for the outer host and the cluster."""

import json
import re
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from support.clusters import snapshot, vm
from support.playbooks import playbook_environment

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
VMS = {"pve1": 901, "pve2": 902, "pve3": 903}


@contextmanager
def wired(outer, inner):
    """Give each inner node the power of its VM."""
    done, nodes = threading.Event(), {str(vmid): node for node, vmid in VMS.items()}

    def follow():
        seen = set()
        while not done.wait(0.2):
            for task in outer.tasks():
                if task.get("status") == "OK" and task["upid"] not in seen:
                    seen.add(task["upid"])
                    event = "node-up" if task["type"] == "qmstart" else "node-down"
                    inner.event(f"{event} {nodes[task['id']]}")

    follower = threading.Thread(target=follow)
    follower.start()
    try:
        yield
    finally:
        done.set()
        follower.join()


@pytest.fixture
def run_nested(start_lab, tmp_path):
    def run(command, tag="evenkeel-disposable", disposable="molecule"):
        vms = [vm(vmid, "host", tags=tag, config={"parent": "clean"}) for vmid in VMS.values()]
        outer = start_lab(snapshot(vms, nodes=["host"]), round_seconds=0.05)
        cluster = yaml.safe_load((ROOT / "tests/molecule/shared/files/cluster.yml").read_text())
        inner = start_lab(cluster, round_seconds=0.05)
        settings = {
            "outer_api": outer.options,
            "evenkeel_api": inner.options,
            "disposable_cluster": disposable,
            "nested_vms": VMS,
            "nested_snapshot": "clean",
        }
        (tmp_path / "nested.json").write_text(json.dumps(settings))
        environment = {
            "EVENKEEL_NESTED": str(tmp_path / "nested.json"),
            "MOLECULE_GLOB": "tests/molecule/*/molecule.yml",
            "MOLECULE_EPHEMERAL_DIRECTORY": str(tmp_path / "molecule"),
        }
        with wired(outer, inner):
            result = subprocess.run(
                ["molecule", command, "--scenario-name", "nested"],
                cwd=ROOT,
                env=playbook_environment(environment),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        # Molecule colours, frames and wraps what Ansible prints.
        result.stdout = " ".join(re.sub(r"\x1b\[[\d;]*m|│", "", result.stdout).split())
        return result, outer, inner

    return run


def test_the_whole_scenario_passes(run_nested):
    result, outer, inner = run_nested("test")
    assert result.returncode == 0, result.stdout
    on_pve3 = [task["type"] for task in outer.tasks() if task["id"] == "903"]
    assert on_pve3 == ["qmrollback", "qmstart", "qmstop", "qmstart", "qmstop"]
    assert any("from fenced node 'pve3'" in line for line in inner.journal())


def test_it_leaves_untagged_vms_alone(run_nested):
    result, outer, _inner = run_nested("create", tag="prod")
    assert result.returncode
    assert "no VM 901 with the tag evenkeel-disposable" in result.stdout
    assert outer.writes() == []


def test_it_writes_nothing_to_a_cluster_of_another_name(run_nested):
    result, _outer, inner = run_nested("converge", disposable="scratch")
    assert result.returncode
    assert "only scratch was named as disposable" in result.stdout
    assert inner.writes() == []
