import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import InputError
from ansible_collections.evenkeel.pve.plugins.module_utils._model.history import Series, pack_column
from ansible_collections.evenkeel.pve.plugins.module_utils._model.scheduler.forecast import forecast
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import (
    dump_snapshot,
    parse_snapshot,
)
from support.clusters import ct, node, snapshot, vm
from support.recordings import cases

HISTORY = {"day": {"start": 60, "step": 60, "columns": {"cpu": "0.5,,0.25"}}}
FULL = snapshot(
    [
        vm(100, "pve1", name="db", tags="a;b", pool="p", lock="backup", history=HISTORY),
        ct(101, "pve2", template=1, config={"rootfs": "local:x"}),
    ],
    [node("pve1", version="9.2.6", history=HISTORY, bridges=["vmbr0"], clock_skew=-1.5), "pve2"],
    format=1,
    name="demo",
    time=1000,
    utc_offset=-3600,
    quorate=False,
    crs={"ha": "dynamic", "ha-auto-rebalance": "1", "from-a-later-release": "x"},
    resources=[{"sid": "vm:100", "failback": 0, "auto-rebalance": 0, "comment": "{{ x }}"}],
    rules=[
        {
            "rule": "r",
            "type": "node-affinity",
            "affinity": "positive",
            "resources": "vm:100",
            "nodes": "pve1:2,pve2",
            "strict": 0,
        }
    ],
    notes={"pause": {"owner": "upgrade"}},
    manager={
        "master": "pve1",
        "node_status": {"pve1": "online"},
        "services": {"vm:100": {"state": "started", "node": "pve1", "running": True}},
        "agents": {"pve1": {"mode": "active"}},
    },
    qdevice={},
    storage=[{"storage": "local"}],
    mappings={"pci": [{"id": "gpu"}]},
    unread={"backup_jobs": "403"},
)


def through_json(cluster):
    return json.loads(json.dumps(dump_snapshot(cluster)))


def test_every_key_comes_back():
    assert through_json(parse_snapshot(FULL)) == FULL


@pytest.mark.parametrize("name", ["rules", "balance", "failover"])
def test_recorded_clusters_survive_a_round_trip(name):
    for case in cases(f"scheduler/{name}"):
        cluster = parse_snapshot(case["cluster"])
        assert parse_snapshot(through_json(cluster)) == cluster


def test_what_is_missing_stays_unknown():
    cluster = parse_snapshot({"nodes": [{"node": "a"}]})
    assert (cluster.nodes["a"].cpu, cluster.storage, cluster.quorate) == (None, None, None)
    assert through_json(cluster)["nodes"] == [{"node": "a", "status": "online"}]


def test_a_registered_result_will_do():
    assert parse_snapshot({"changed": False, "snapshot": FULL}) == parse_snapshot(FULL)


def test_columns_keep_their_gaps():
    series = Series(0, 60, {"cpu": pack_column([None, 0.5, None, 0]), "mem": "1,x"})
    assert (series.column("cpu"), series.column("netin")) == ([None, 0.5, None, 0], [])
    with pytest.raises(InputError, match="history of mem is damaged"):
        series.column("mem")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes": []}, "not a snapshot"),
        ({"format": 2}, "format 2"),
        ({"guests": {"100": {}}}, "guests must be a list"),
        ({"guests": [{"vmid": 1}]}, r"guests\[0\]: it lacks 'type'"),
        ({"guests": [vm(1, "pve1", mem=-1)]}, "-1 is out of range"),
        ({"guests": [vm(1, "pve1"), vm(1, "pve2")]}, "vm:1 twice"),
        ({"guests": [vm(1, "pve9")]}, "on node pve9, which it does not list"),
        ({"crs": {"ha": "fast"}}, "crs: 'fast' is not one of"),
    ],
)
def test_a_damaged_snapshot_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        parse_snapshot({**FULL, **changes})


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[key], (*path, key))


@pytest.mark.parametrize("junk", [None, "", "x", -1, 0, float("nan"), 1e308, [], ["x"], {"x": 1}])
def test_junk_anywhere_gives_an_answer_or_our_own_error(junk):
    refused = 0
    for *parents, last in filter(None, paths(FULL)):
        damaged = inner = copy.deepcopy(FULL)
        for key in parents:
            inner = inner[key]
        inner[last] = junk
        try:
            forecast(parse_snapshot(damaged), lose=["pve1"]).as_dict()
        except InputError:
            refused += 1
    assert refused


@given(st.lists(st.none() | st.floats(0, 1e13), min_size=2))
def test_packing_keeps_five_digits(samples):
    unpacked = Series(0, 60, {"x": pack_column(samples)}).column("x")
    assert unpacked == [one if one is None else pytest.approx(one, rel=1e-4) for one in samples]


def test_rows_of_other_resources_among_the_guests_are_skipped():
    data = snapshot([vm(100, "pve1")])
    data["guests"] += [{"type": "pool", "pool": "web"}, {"type": "storage", "node": "pve1"}]
    assert list(parse_snapshot(data).guests) == ["vm:100"]
