"""The playbooks drain and undrain under ansible-playbook."""

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.drained import (
    DrainedNode,
    with_drained,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import Notes, write_notes
from support.clusters import vm
from support.maintenance import assert_nothing_is_left, placement, seen, small_cluster
from support.playbooks import run_playbook
from support.summaries import summary_in

pytestmark = pytest.mark.playbook


def test_other_work_passes_by_a_drained_node_that_is_off(start_lab, tmp_path):
    lab = start_lab(small_cluster(), round_seconds=0.1)
    lab.event("maintenance-on pve3")
    lab.rounds(6)
    lab.put(
        "/cluster/options",
        description=write_notes("", with_drained(Notes(), "pve3", DrainedNode())),
    )
    lab.event("node-down pve3")
    (tmp_path / "work.yml").write_text("- ansible.builtin.raw: echo working")
    given = {"maintenance_window_tasks": "work.yml", "maintenance_window_resource_mode": "freeze"}
    inventory = ["-i", str(lab.inventory)]
    output = run_playbook("evenkeel.pve.maintenance_window", tmp_path, lab.env, given, inventory)
    assert "pve3 is drained and off" in output
    assert {row["node"] for row in lab.commands() if "working" in row["command"]} == {
        "pve1",
        "pve2",
    }
    assert not seen(lab).disarmed

    given, arguments = {"upgrade_reboot": "never"}, [*inventory, "--check"]
    output = run_playbook("evenkeel.pve.upgrade", tmp_path, lab.env, given, arguments)
    assert "pve3 is left out: it is drained" in output


def test_a_failed_drain_is_undone_and_a_good_one_lasts_until_undrain(start_lab, tmp_path):
    lab = start_lab(small_cluster(outside_ha=[vm(200, "pve3")]), round_seconds=0.1)
    before = placement(lab)

    def run(playbook, fails=False):
        given = {"drain_nodes": "pve3", "drain_remaining_guests": "migrate"}
        arguments = ["-i", str(lab.inventory)]
        return run_playbook(f"evenkeel.pve.{playbook}", tmp_path, lab.env, given, arguments, fails)

    lab.event("command-fails enable")
    assert "node-maintenance enable pve3` failed" in summary_in(run("drain", fails=True))
    assert placement(lab) == before
    assert_nothing_is_left(lab)

    lab.event("command-works enable")
    assert "evenkeel.pve.undrain -e drain_nodes=pve3`" in summary_in(run("drain"))
    cluster = seen(lab)
    assert (cluster.nodes["pve3"].status, cluster.crs.auto_rebalance) == ("maintenance", True)
    assert list(cluster.notes.entries) == ["drained"]

    output = run("undrain")
    assert "pve3 is back in service, with 2 of its 2 guests" in output
    assert summary_in(output).startswith("Back in service: pve3.")
    assert placement(lab) == before
    assert_nothing_is_left(lab)
