"""A password or a token in a probe's address reaches the guest, and nothing else."""

import json
import socket
import threading

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import InputError
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read.probes import run_probes
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import parse_policy
from support.clusters import snapshot, vm
from support.maintenance import small_cluster
from support.modules import run_module
from support.playbooks import run_playbook
from support.rollouts import POLICY, cluster, roll

URL = "http://mon:SECRET@app.example/health?token=SECRET#SECRET"


@pytest.mark.parametrize(
    "policy",
    [
        URL,
        {"probes": [URL]},
        {"probes": {URL: None}},
        {"probes": [{"guests": URL, "port": 80}]},
        *({"probes": [{"guests": 100, key: URL}]} for key in ("port", "tcp", "timeout", "uri")),
        {"probes": [{"guests": 100, "host": URL, "port": 80}]},
        {"probes": [{"guests": 100, "tcp": "mon:SECRET@app.example"}]},
        {"probes": ["app.example/health?token=SECRET"]},
        {"probes": [{"guests": 100, "url": URL.replace("http", "htp")}]},
        {"probes": [{"guests": 100, "url": "http://mon:a{SECRET}@app.example"}]},
        *(
            {"probes": [entry]}
            for sign in "/?#["
            for url in [f"http://mon:SECRET{sign}SECRET@app.example/?t=SECRET"]
            for entry in (url, {"guests": 100, "url": url})
        ),
    ],
)
def test_a_mistake_is_told_without_them(policy):
    with pytest.raises(InputError) as refusal:
        parse_policy(policy)
    assert "secret" not in str(refusal.value).lower()


def test_they_are_sent_and_an_answer_that_echoes_them_is_not_shown():
    heard = []

    def echo():
        with server.accept()[0] as connection:
            heard.append(connection.recv(4096))
            connection.sendall(heard[0])

    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}/up"
        thread = threading.Thread(target=echo)
        thread.start()
        url = f"http://mon:p@ss@{address}?to=a@b&token=SECRET"
        policy = parse_policy({"probes": [{"guests": 100, "url": url}]})
        (result,) = run_probes(parse_snapshot(snapshot([vm(100, "pve1")])), policy)
        thread.join()
    assert b"token=SECRET" in heard[0]
    assert b"Basic bW9uOnBAc3M=" in heard[0]
    assert (result.ok, result.target) == (False, f"http://{address}")
    assert "SECRET" not in result.detail


def test_no_result_and_no_file_holds_them(start_lab, tmp_path):
    lab, out = start_lab(cluster(), stepped=True), tmp_path / "out"
    for node in ("pve2", "pve3"):
        lab.event(f"guest-unhealthy 101 {node}")
    url = lab.probe_url.replace("://", "://mon:SECRET@") + "?token=SECRET&v=1"
    policy = {**POLICY, "probes": [{"guests": 101, "url": url}]}
    results = [
        roll(lab, out, policy, fails=True),
        run_module("crs_observe", lab, policy=json.dumps(policy)),
        run_module("balancer_guard", lab, policy=policy, output_dir=out),
        run_module("cluster_audit", lab, policy=policy, output_dir=out, tune=False),
        run_module("policy_apply", lab, policy=policy, output_dir=out, check=True),
        run_module("rebalance", lab, policy=policy, output_dir=out, check=True, fails=None),
        run_module("ha_policy", lab, policy=policy, unknown_option=1, fails=True),
    ]
    assert all("HTTP 503" in json.dumps(result) for result in results[:3])
    files = [path.read_text() for path in out.rglob("*") if path.is_file()]
    assert len(files) >= 2
    shown = json.dumps([results, files])
    assert "SECRET" not in shown
    assert "********" not in json.dumps(results[0]["published"])


@pytest.mark.slow
def test_no_playbook_prints_them_at_vvv(start_lab, tmp_path):
    lab = start_lab(small_cluster(), round_seconds=0.2)
    url = lab.probe_url.replace("://", "://mon:HUSHHUSH@") + "?token=HUSHHUSH"
    (tmp_path / "policy.yml").write_text(json.dumps({"probes": [{"guests": 100, "url": url}]}))
    names = "audit apply guard rebalance rollout drill rolling_maintenance upgrade rehearse"
    imports = [{"import_playbook": f"evenkeel.pve.{name}"} for name in names.split()]
    (tmp_path / "all.yml").write_text(json.dumps(imports))
    variables = {"evenkeel_policy_file": "policy.yml", "evenkeel_output_dir": str(tmp_path / "out")}
    arguments = ["-vvv", "--check", "-i", str(lab.inventory)]
    output = run_playbook("all.yml", tmp_path, lab.env, variables, arguments)
    assert output.count("\nPLAY [") >= len(names.split())
    files = [path.read_text() for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert "HUSHHUSH" not in "".join([output, *files])
