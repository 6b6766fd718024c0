"""Each request that we send is valid by Proxmox's schema, which is not ours to ship."""

import json
import re
from pathlib import Path

import pytest

from support.modules import run_module
from support.rollouts import POLICY, cluster, roll, roll_back

SCHEMA = Path(__file__).resolve().parents[3] / "shared" / "proxmox" / "api-schema.json"
NOT_IN_THE_SCHEMA = {
    "/cluster/backup",
    "/cluster/ceph/status",
    *(f"/nodes/pve{number}/ceph/status" for number in (1, 2, 3)),
    "/cluster/mapping/dir",
    "/nodes/pve1/ceph/cfg/raw",
    "/nodes/pve1/certificates/info",
}

pytestmark = pytest.mark.skipif(not SCHEMA.exists(), reason=f"there is no API schema at {SCHEMA}")


def faults(request, paths):
    path = request["path"].removeprefix("/api2/json")
    for template, methods in paths.items():
        if match := re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template), path):
            given = {**request["params"], **match.groupdict()}
            return list(check_keys(given, methods[request["method"]]["parameters"]))
    return [] if path in NOT_IN_THE_SCHEMA else ["unknown path"]


def check_keys(given, specs):
    yield from (f"{k} is missing" for k in specs if k not in given and not specs[k].get("optional"))
    for key, value in given.items():
        spec = specs.get(key)
        if spec is None or not fits(str(value), spec, given):
            yield f"{key}={value}"
        elif isinstance(spec.get("format"), dict):
            yield from check_keys(dict(p.split("=") for p in value.split(",")), spec["format"])


def fits(text, spec, given):
    shape = {"boolean": "[01]", "integer": r"\d+", "number": r"\d+(\.\d+)?"}.get(spec["type"])
    types = [*spec.get("only_for_type", [given.get("type")]), *spec.get("also_for_type", [])]
    return (
        (not shape or re.fullmatch(shape, text))
        and (not shape or spec.get("min", 0) <= float(text) <= spec.get("max", float(text)))
        and text in spec.get("enum", [text])
        and len(text) <= spec.get("maxLength", len(text))
        and spec.get("requires", next(iter(given))) in given
        and given.get("type") in types
    )


@pytest.fixture(scope="module")
def paths():
    return json.loads(SCHEMA.read_text())["paths"]


@pytest.mark.parametrize(
    ("path", "params"),
    [
        ("/cluster/ha/rules/pin", {"comment": "no type"}),
        ("/cluster/ha/rules/pin", {"type": "resource-affinity", "strict": 1}),
        ("/cluster/ha/resources/vm:100", {"failback": "True"}),
        ("/cluster/options", {"crs": "ha-auto-rebalance-margin=5"}),
    ],
)
def test_the_check_can_fail(paths, path, params):
    assert faults({"method": "PUT", "path": path, "params": params}, paths)


def test_every_request_is_valid(start_small, paths):
    lab = start_small(round_seconds=0.05)
    tuning = {"threshold": 25.5, "margin": 5, "hold_duration": 6, "method": "topsis"}
    settings = {"failback": False, "auto_rebalance": False, "max_restart": 2, "max_relocate": 0}
    pin = {"name": "pin", "type": "node-affinity", "resources": [100], "nodes": {"pve1": 2}}
    pair = {"name": "pair", "type": "resource-affinity", "resources": [101, 102]}
    for module, options in [
        ("crs", {"mode": "dynamic", "rebalance_on_start": True, **tuning}),
        ("crs", {"state": "absent"}),
        ("ha_resource", {"guests": [100, 106, 107, 200], "comment": "café", **settings}),
        ("ha_resource", {"guests": 106, "comment": "", "ha_state": "ignored"}),
        ("ha_resource", {"guests": 106, "state": "absent"}),
        ("ha_rule", {**pin, "strict": True, "enabled": False, "comment": "日本"}),
        ("ha_rule", {**pin, "nodes": "pve2", "affinity": "negative", "enabled": True}),
        ("ha_rule", {**pin, "affinity": "positive", "strict": False, "comment": ""}),
        ("ha_rule", {**pair, "affinity": "negative"}),
        ("ha_rule", {**pair, "affinity": "positive"}),
        ("ha_rule", {"name": "pair", "state": "absent"}),
        ("ha_wait", {}),
        ("ha_stack", {"state": "disarmed", "resource_mode": "ignore"}),
        ("ha_stack", {"state": "armed"}),
        ("cluster_info", {"gather": ["details", "history"]}),
    ]:
        run_module(module, lab, **options)
    by_password = {"api_token_id": None, "api_token_secret": None, "api_password": lab.password}
    run_module("cluster_info", lab, **by_password)
    found = [(request, faults(request, paths)) for request in lab.requests()]
    assert [pair for pair in found if pair[1]] == []
    assert len(lab.writes()) > 15


def test_so_is_every_request_of_the_longer_runs(start_lab, tmp_path, paths):
    lab = start_lab(cluster(), stepped=True)
    roll(lab, tmp_path)
    run_module("ha_migrate", lab, guest="outsider", node="pve2")
    for module in ("balancer_guard", "rebalance", "cluster_audit"):
        run_module(module, lab, policy=POLICY, output_dir=tmp_path)
    roll_back(lab, tmp_path)
    assert [request for request in lab.requests() if faults(request, paths)] == []
    assert any(request["path"].endswith("/syslog") for request in lab.requests())
