"""A rollout and its rollback go by what is so, where the guest list says less or otherwise."""

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read import waiting
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read.cluster import (
    read_cluster,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._workflows.rollout.writer import (
    RolloutWriter,
)
from support.clusters import snapshot, vm
from support.direct_lab import DirectLab
from support.maintenance import LabClock
from support.modules import open_session
from support.rollouts import roll, roll_back

GUESTS = [vm(100 + n, f"pve{n + 1}") for n in range(3)]


@pytest.fixture
def enrolled(monkeypatch, tmp_path):
    monkeypatch.setattr(waiting, "time", clock := LabClock())
    with DirectLab(snapshot(GUESTS)) as clock.lab:
        roll(clock.lab, tmp_path, {"resources": ["all"]}, steps="1-3")
        clock.lab.rounds(3)
        yield clock.lab


def removed(result):
    return [write["name"] for write in result["writes"] if write["kind"] == "resource"]


@pytest.mark.parametrize("check", [False, True])
def test_40_s_after_a_node_died_its_guest_is_left_to_ha(enrolled, tmp_path, check):
    enrolled.event("node-down pve3")
    enrolled.rounds(4)
    assert {row["status"] for row in enrolled.get("/cluster/resources", type="vm")} == {"running"}
    result = roll_back(enrolled, tmp_path, check=check)
    assert removed(result) == ["vm:100", "vm:101"]
    [skipped] = result["skipped_writes"]
    assert (skipped["name"], "its node is down" in skipped["reason"]) == ("vm:102", True)
    enrolled.rounds(20)
    assert enrolled.cluster().guests["vm:102"].running


@pytest.mark.parametrize("check", [False, True])
def test_a_guest_that_only_the_list_has_lost_is_taken_back(enrolled, tmp_path, check):
    enrolled.event("stats-stop pve3")
    enrolled.rounds(35)
    result = roll_back(enrolled, tmp_path, check=check)
    assert (removed(result), result["skipped_writes"]) == (["vm:100", "vm:101", "vm:102"], [])


def test_a_write_does_not_make_the_rollout_forget_a_guests_snapshots(tmp_path):
    held = {"old": {"ide2": "local:iso/debian.iso,media=cdrom"}}
    with DirectLab(snapshot([vm(100, "pve1", config={"parent": "old"}, snapshots=held)])) as lab:
        session = open_session(lab, output_dir=tmp_path)
        writer = RolloutWriter(session, read_cluster(session, "details"))
        assert writer.write(lambda cluster: cluster).guests["vm:100"].snapshots == held
