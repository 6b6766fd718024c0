"""The playbooks drain and undrain under ansible-playbook."""

import pytest

from support.clusters import vm
from support.maintenance import assert_nothing_is_left, placement, seen, small_cluster
from support.playbooks import run_playbook

pytestmark = pytest.mark.playbook


def test_a_failed_drain_is_undone_and_a_good_one_lasts_until_undrain(start_lab, tmp_path):
    lab = start_lab(small_cluster(outside_ha=[vm(200, "pve3")]), round_seconds=0.1)
    before = placement(lab)

    def run(playbook, fails=False):
        given = {"drain_nodes": "pve3", "drain_remaining_guests": "migrate"}
        arguments = ["-i", str(lab.inventory)]
        return run_playbook(f"evenkeel.pve.{playbook}", tmp_path, lab.env, given, arguments, fails)

    lab.event("command-fails enable")
    assert "node-maintenance enable pve3` failed" in run("drain", fails=True)
    assert placement(lab) == before
    assert_nothing_is_left(lab)

    lab.event("command-works enable")
    run("drain")
    cluster = seen(lab)
    assert (cluster.nodes["pve3"].status, cluster.crs.auto_rebalance) == ("maintenance", True)
    assert list(cluster.notes.entries) == ["drained"]

    assert "pve3 is back in service, with 2 of its 2 guests" in run("undrain")
    assert placement(lab) == before
    assert_nothing_is_left(lab)
