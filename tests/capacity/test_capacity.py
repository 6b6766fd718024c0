"""The capacity filter."""

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity import headroom
from support.capacity import POLICY, cluster, is_safe, rule, sized, with_new
from support.clusters import GIB, node
from support.filters import load_filter
from support.recordings import cases

capacity = load_filter("capacity")
SMALL = cluster([sized(100, "pve1", 4, tags="db"), sized(101, "pve2", 8), sized(102, "pve3", 16)])


@pytest.mark.slow
def test_the_recorded_cases_are_safe_after_every_guest_and_reach_the_best_known_total():
    found = best = 0
    for case in (one for one in cases("capacity/cases") if "guest" in one["ask"]):
        guest, given = case["ask"]["guest"], case["cluster"]
        answer = capacity(given, guest, POLICY)
        for name in answer["placements"]:
            given = with_new(given, name, int(guest["memory"][:-1]), guest["cores"], guest["cpu"])
            assert is_safe(given), case["id"]
        assert answer["lower_bound"] or answer["count"] >= len(case["best_known"])
        found, best = found + answer["count"], best + len(case["best_known"])
    assert found >= best == 514


def test_it_counts_the_median_guest_until_memory_runs_out():
    answer = capacity(SMALL, policy=POLICY)
    assert answer["guest"] == {"memory": 8192, "cores": 2, "cpu": 0.25}
    # Two nodes hold 62 GiB each: 28 GiB are taken, and 6 GiB on one of them are of no use.
    assert (answer["count"], answer["limit"]) == (11, "memory")
    assert "11 more guests of 8 GiB and 2 cores; then memory runs out" in answer["summary"]
    assert answer["reasons"].keys() == {"pve1", "pve2", "pve3"}


def test_it_says_what_else_runs_out():
    def ask(given, policy=None, **keys):
        answer = capacity(given, {"memory": "1G", **keys}, policy)
        return answer["count"], answer["limit"], answer["lower_bound"]

    apart = {"rules": [{"name": "db", "affinity": "negative", "resources": "tag:db"}]}
    assert ask(SMALL, apart, tags="db") == (1, "rule", False)
    assert ask(SMALL, cores=17) == (0, "threads", False)
    nodes = [node(f"pve{n}", storage_free={"ceph": 100 * GIB}) for n in (1, 2, 3)]
    shared = cluster([], nodes, storage=[{"storage": "ceph", "type": "rbd"}])
    assert ask(shared, disk="30G", storage="ceph") == (3, "storage", False)


def test_an_unsafe_cluster_has_no_room():
    answer = capacity(cluster([sized(100 + n, f"pve{n}", 40) for n in (1, 2, 3)]), policy=POLICY)
    assert (answer["count"], answer["placements"], answer["limit"]) == (0, [], "unsafe")
    assert "unsafe already" in answer["summary"]
    assert answer["reasons"]["pve1"] == "if pve1 is lost, pve2 is 18 GiB short of memory"


def test_like_the_audit_it_counts_on_the_rules_that_apply_adds():
    guests = [sized(100, "pve1", 4, config={"scsi0": "nas:vm-100-disk-0"}), sized(101, "pve3", 8)]
    storage = [{"storage": "nas", "type": "nfs", "nodes": "pve1,pve3"}]
    policy = {"resources": [{"guests": "all"}]}
    assert capacity(cluster(guests, storage=storage), None, policy)["limit"] == "unsafe"
    answer = capacity(cluster(guests, storage=storage, resources=[]), {"memory": "30G"}, policy)
    assert answer["limit"] == "memory"


def test_a_guest_that_may_stay_down_does_not_stop_the_count():
    guests = [sized(100, "pve1", 4, name="gpu"), sized(101, "pve1", 40), sized(102, "pve2", 4)]
    given = cluster(guests, rules=[rule("only", guests[:1], nodes="pve1", strict=1)])

    def ask(given, finding, *subjects):
        accept = [{"finding": finding, "reason": "known", "subjects": list(subjects) or None}]
        return capacity(given, {"memory": "8G"}, POLICY | {"accept": accept})

    assert "If the policy accepts its finding" in capacity(given, "8G", POLICY)["summary"]
    assert ask(given, "failover-stranded", 102)["limit"] == "unsafe"
    assert ask(given, "guest-immobile")["limit"] == "unsafe"
    answer = ask(given, "failover-stranded", "gpu")
    # Without pve3, two nodes of 62 GiB hold the 48 GiB that run now.
    assert (answer["limit"], answer["count"]) == ("memory", 9)
    assert "pve1 is not fully survived, which the policy accepts" in answer["warnings"][0]
    for name in answer["placements"]:
        given = with_new(given, name, 8)
        losses = load_filter("audit")(given, POLICY)["failover"].values()
        assert [(one["stranded"], one["overfull"]) for one in losses] == [
            (["vm:100"], []),
            *[([], [])] * 2,
        ]

    two = cluster([sized(100, "pve1", 8)], ["pve1", "pve2"], qdevice={})
    assert capacity(two, None, POLICY)["limit"] == "unsafe"
    assert ask(two, "too-few-nodes")["count"] == 6  # either node still holds them all
    full = cluster([sized(100 + n, f"pve{n}", 40) for n in (1, 2, 3)])
    assert "rebalance_goal=failover" in ask(full, "failover-memory")["summary"]


def test_a_search_that_is_cut_short_is_safe_after_each_guest_and_tries_one_batch(monkeypatch):
    given = cluster([sized(100, "pve1", 2)], mode="dynamic")
    whole = capacity(given, {"memory": "2G"}, POLICY)
    monkeypatch.setattr(headroom, "_MOST_EFFORT", 4_000)
    monkeypatch.setattr(headroom, "_BATCH_SHARE", 10)
    answer = capacity(given, {"memory": "2G"}, POLICY)
    assert 0 < answer["count"] < answer["at_once"] <= whole["at_once"] == whole["count"] == 61
    assert (whole["lower_bound"], answer["lower_bound"]) == (False, True)
    assert f"lower bound. As one batch, {answer['at_once']} are safe." in answer["summary"]
    for name in answer["placements"]:
        given = with_new(given, name, 2)
        assert is_safe(given)
