"""What cluster_info puts in a snapshot, and what it must not."""

import json
import threading

import pytest
from urllib3.connection import HTTPSConnection

from ansible_collections.evenkeel.pve.plugins.module_utils._api import guest_config
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read import parallel
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read.cluster import (
    read_cluster,
)
from support.clusters import ct, snapshot, vm
from support.modules import open_session, run_module

EVERYTHING = ["details", "history"]


def test_a_whole_snapshot_starts_a_lab_that_gives_it_back(start_small, start_lab):
    lab = start_small(crs={"ha": "static"})
    result = run_module("cluster_info", lab, gather="details,history")
    assert (result["changed"], result["warnings"], lab.writes()) == (False, [], [])
    cluster = parse_snapshot(result["snapshot"])
    for node in cluster.nodes.values():
        assert all([node.version, node.cpuinfo, node.network, node.bridges, node.corosync])
        assert node.history["day"].step == 60
        assert node.history["week"].column("memused")[-1] == pytest.approx(node.mem, rel=1e-3)
    assert cluster.guests["vm:100"].history["day"].column("cpu")[-1] == 0.25
    assert all(guest.config for guest in cluster.guests.values())

    again = run_module("cluster_info", start_lab(result["snapshot"]), gather="details")
    assert again["policy"] == result["policy"]
    configs = [[guest["config"] for guest in r["snapshot"]["guests"]] for r in (result, again)]
    assert configs[0] == configs[1]
    assert not run_module("ha_policy", lab, policy=result["policy"], prune=True)["changed"]


def test_secrets_and_free_text_stay_out(start_lab):
    private = dict.fromkeys(["description", "cipassword", "sshkeys", "args", "env"], "hunter2")
    config = {"hostpci0": "0000:01:00", **private}
    storage = [{"storage": "backup", "type": "pbs", "encryption-key": "hunter2"}]
    guests = [vm(100, "pve1", config=config), ct(200, "pve2", config=private)]
    lab = start_lab(snapshot(guests, storage=storage))
    lab.put("/cluster/options", description="hunter2", http_proxy="http://u:hunter2@proxy.invalid")
    assert lab.get("/nodes/pve1/qemu/100/config")["cipassword"] == "hunter2"
    result = run_module("cluster_info", lab, gather=EVERYTHING)
    assert "hunter2" not in json.dumps(result)
    assert result["snapshot"]["guests"][0]["config"]["hostpci0"] == "0000:01:00"


def test_a_node_down_a_pool_and_no_ha_yet(start_lab):
    lab = start_lab(snapshot([vm(100, "pve1", pool="web"), vm(101, "pve3", name="far")]))
    lab.event("node-down pve3")
    cluster = parse_snapshot(run_module("cluster_info", lab, gather=EVERYTHING))
    down, far = cluster.nodes["pve3"], cluster.guests["vm:101"]
    assert (down.status, down.cpu, down.mem, down.version) == ("offline", None, None, None)
    assert (far.status, far.cpu, far.config) == ("unknown", None, None)
    assert (cluster.manager.master, cluster.manager.armed_state) == (None, "standby")
    assert cluster.guests["vm:100"].pool == "web"


def test_a_node_in_maintenance_is_not_called_online(lab):
    lab.event("maintenance-on pve2")
    lab.rounds(3)
    assert read_cluster(open_session(lab)).nodes["pve2"].status == "maintenance"


@pytest.mark.parametrize("version", ["8.4.1", "9.0.6", "9.1.4"])
def test_older_clusters_are_read(start_small, version):
    result = run_module("cluster_info", start_small(lab={"version": version}), gather=EVERYTHING)
    cluster = parse_snapshot(result)
    assert {node["version"] for node in result["snapshot"]["nodes"]} == {version}
    assert (cluster.manager.armed_state, len(cluster.resources), cluster.unread) == ("armed", 6, {})


def test_what_a_token_may_not_see_is_unknown_and_not_empty(lab):
    token = lab.token(["Sys.Audit", "VM.Audit", "Pool.Audit"])
    result = run_module("cluster_info", lab, gather="details", **token)
    cluster = parse_snapshot(result)
    assert (cluster.storage, cluster.mappings, cluster.nodes["pve1"].network) == (None, None, None)
    assert "Could not read storage: needs Datastore.Audit on /storage" in result["warnings"]


def test_a_refused_detail_is_unknown_with_its_reason(lab):
    lab.event("fault refuse method=GET path=/qemu/101/config times=always")
    cluster = read_cluster(open_session(lab), "details")
    assert [sid for sid, guest in cluster.guests.items() if guest.config is None] == ["vm:101"]
    assert cluster.unread["guest configurations"].startswith("vm:101: ")


def test_a_guest_that_moves_during_the_read_is_followed(lab):
    lab.event("when GET /cluster/replication then guest-moved 106 pve2")
    cluster = read_cluster(open_session(lab), "details")
    assert cluster.guests["vm:106"].config
    assert not cluster.unread


def test_a_fast_clock_is_no_skew(start_small):
    lab = start_small(round_seconds=0.05)
    lab.event("clock-skew pve3 -100000")
    for _again in range(3):
        cluster = read_cluster(open_session(lab), "health")
        assert cluster.nodes["pve2"].clock_skew == 0
        assert -100000 <= cluster.nodes["pve3"].clock_skew < -50000
        assert cluster.time - cluster.manager.timestamp <= 30


def test_many_guests_are_read_eight_at_a_time_with_progress(start_lab, monkeypatch):
    lab = start_lab(snapshot([vm(100 + n, "pve1") for n in range(40)]))
    together, connections = threading.Barrier(8, timeout=120), []
    read, connect = guest_config.read_guest_config, HTTPSConnection.connect
    monkeypatch.setattr(
        guest_config, "read_guest_config", lambda *a: (together.wait(), read(*a))[1]
    )
    monkeypatch.setattr(HTTPSConnection, "connect", lambda c: (connections.append(c), connect(c)))
    monkeypatch.setattr(parallel, "PROGRESS_SECONDS", 0)
    session = open_session(lab)
    read_cluster(session, "details")
    assert 1 <= len(set(connections)) <= 8
    assert "Reading guest configurations: 40 of 40" in session.said
