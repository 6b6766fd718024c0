"""The file: where it goes, how it is replaced, and what it says when the cluster is silent."""

import json
import os
import time

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import BEGIN
from support.clusters import enrolled, snapshot, vm
from support.direct_lab import DirectLab, DirectTransport
from support.modules import run_module
from support.playbooks import run_playbook
from support.prometheus import Metrics, promtool
from support.summaries import summary_in

GUESTS = [vm(100, "pve1")]
CLUSTER = snapshot(GUESTS, resources=enrolled(GUESTS), name="its-own-name")
DOWN = {"up", "last_run_timestamp_seconds"}


def test_an_outage_replaces_the_same_file_under_the_same_label(tmp_path):
    path, umask = tmp_path / "evenkeel-pve2.prom", os.umask(0o077)
    given = {"output_dir": tmp_path, "api_host": "pve2,pve1", "api_retry_timeout": 0}
    try:
        with DirectLab(CLUSTER) as lab:
            run_module("cluster_metrics", lab, check=True, **given)
            assert not path.exists()
            run_module("cluster_metrics", lab, **given)
            lab.event("api-down")
            with path.open() as scraping:
                result = run_module("cluster_metrics", lab, **given)
                before = Metrics(scraping.read())
    finally:
        os.umask(umask)
    after = Metrics(path.read_text())
    assert (before["up"], after["up"], after.series.keys()) == (1, 0, DOWN)
    assert before.clusters == after.clusters == {"pve2"}
    assert (list(tmp_path.iterdir()), path.stat().st_mode & 0o777) == ([path], 0o644)
    assert "no answer" in result["problem"]
    promtool("check", "metrics", text=after.text)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"api_token_secret": "wrong-secret"}, "token"),
        ({"api_token_secret": ""}, "api_token_secret"),
        ({"api_host": ""}, "api_host"),
        ({"privileges": ["Sys.Audit"]}, "VM.Audit"),
    ],
)
def test_a_login_that_fails_is_down(monitor, params, cause):
    with DirectLab(CLUSTER) as lab:
        seen = monitor(lab, **params)
    assert (seen["up"], seen.series.keys()) == (0, DOWN)
    assert cause in seen.result["problem"]


def test_damaged_notes_a_strange_answer_and_endless_slowness_are_down(monitor, monkeypatch):
    def slowly(*arguments):
        time.sleep(0.3)
        return send(*arguments)

    send = DirectTransport.send
    with DirectLab(CLUSTER) as lab:
        monkeypatch.setattr(DirectTransport, "send", slowly)
        seen = [monitor(lab, timeout=1)]
        monkeypatch.setattr(DirectTransport, "send", lambda *_arguments: {"data": 7})
        seen.append(monitor(lab))
        monkeypatch.undo()
        lab.put("/cluster/options", description=BEGIN)
        seen.append(monitor(lab))
    for one, cause in zip(seen, ("took over", "Unexpected", "damaged"), strict=True):
        assert (one["up"], one.series.keys()) == (0, DOWN)
        assert cause in one.result["problem"]


def test_where_the_file_goes(tmp_path):
    def path(**params):
        result = run_module("cluster_metrics", lab, cluster_label="../east", **params)
        return result["path"], os.path.exists(result["path"])

    name = "evenkeel-_._east.prom"
    with DirectLab(CLUSTER) as lab:
        assert path(textfile=f" {tmp_path} ") == (f"{tmp_path}/{name}", True)
        assert path(textfile=f"{tmp_path}/new/") == (f"{tmp_path}/new/{name}", True)
        assert path(host="metrics") == (f"/var/lib/prometheus/node-exporter/{name}", False)
        result = run_module("cluster_metrics", lab, textfile=tmp_path / "a.txt")
        assert "end in .prom" in result["warnings"][0]
        result = run_module("cluster_metrics", lab, textfile=tmp_path / "a.txt/b.prom", fails=True)
        assert "Set monitor_textfile" in result["msg"]


@pytest.mark.slow
def test_the_playbook_over_a_fleet(start_lab, tmp_path):
    lab, remote, label = start_lab(CLUSTER), tmp_path / "remote", 'far "{{ 6 * 7 }}"'
    remote.mkdir()
    refused = {**lab.options, "api_token_secret": "wrong-secret"}
    there = {"monitor_host": "exporter", "monitor_textfile": f"{remote}/"}
    clusters = {
        "near": {"monitor_cluster": " ", "evenkeel_policy": {"crs": {"mode": "static"}}},
        "far": {**there, "monitor_cluster": "LABEL"},
        "down": {**there, "evenkeel_api": refused},
        "same-1": {"monitor_cluster": 7},
        "same-2": {"monitor_cluster": "7"},
        "twin-1": {"monitor_textfile": "shared.prom"},
        "twin-2": {"monitor_textfile": "./shared.prom"},
    }
    exporter = {
        "ansible_connection": "local",
        "ansible_python_interpreter": "{{ ansible_playbook_python }}",
    }
    inventory = {
        "evenkeel_clusters": {"hosts": clusters, "vars": {"evenkeel_api": lab.options}},
        "others": {"hosts": {"exporter": exporter}},
    }
    (tmp_path / "fleet.yml").write_text(
        json.dumps(inventory).replace('"LABEL"', f"!unsafe '{label}'")
    )
    output = run_playbook(
        "evenkeel.pve.monitor", tmp_path, arguments=["-i", "fleet.yml"], fails=True
    )

    near = Metrics((tmp_path / "evenkeel-output/evenkeel-near.prom").read_text())
    assert (near.clusters, near["policy_drift_writes"]) == ({"near"}, 1)
    down, far = (Metrics(path.read_text()) for path in sorted(remote.iterdir()))
    assert (down.clusters, down["up"], far.clusters, far["up"]) == ({"down"}, 0, {label}, 1)
    assert "down: The cluster could not be read" in summary_in(output)
    assert f"far: The metrics are in {max(remote.iterdir())} on exporter" in summary_in(output)
    assert "twin-2 would share the file" in output
    assert "same-2 would share the label 7" in output
    assert not (tmp_path / "shared.prom").exists()
    assert lab.writes() == []
