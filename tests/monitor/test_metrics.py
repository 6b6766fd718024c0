"""Each metric, with its condition caused in the lab."""

import math
import time

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model import claims
from ansible_collections.evenkeel.pve.plugins.module_utils._model.drained import (
    DrainedNode,
    with_drained,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import (
    NodeWork,
    Notes,
    write_notes,
)
from support import spreads
from support.clusters import GIB, enrolled, snapshot, vm
from support.direct_lab import DirectLab
from support.lab import AUDITOR
from support.modules import run_module
from support.odd_guests import STORAGE
from support.prometheus import promtool

MONDAY_1755 = 1772474100
BALANCING = {"ha": "dynamic", "ha-auto-rebalance": 1}
JOURNAL = [*AUDITOR, "Sys.Syslog"]
SPREAD_OUT = [vm(100, "pve1"), vm(101, "pve2"), vm(102, "pve3")]
CROWDED = [vm(100 + index, "pve1") for index in range(3)]
ALL_SURVIVED = {"pve1": 1, "pve2": 1, "pve3": 1}


def lab_of(guests=SPREAD_OUT, **keys):
    usual = {"crs": BALANCING, "resources": enrolled(guests), "time": MONDAY_1755}
    return DirectLab(snapshot(guests, **{**usual, "timezone": "UTC", **keys}))


def test_a_sound_cluster_with_an_auditors_token(monitor):
    with lab_of() as lab:
        began = int(time.time())
        seen = monitor(lab)
        assert 403 not in {request["status"] for request in lab.requests()}
    assert began <= seen["last_run_timestamp_seconds"] <= time.time()
    flags = ("up", "ha_armed", "balancer_enabled", "emergency_stop", "quiet_time")
    assert [seen[name] for name in flags] == [1, 1, 1, 0, 0]
    assert (seen["node_loss_survived"], seen["imbalance_ratio"]) == (ALL_SURVIVED, 0)
    assert seen["unread"] == {"journal": 1}
    absent = {"balancer_moves_last_hour", "policy_drift_writes", "claim_age_seconds"}
    assert absent.isdisjoint(seen.series)


def test_failover_stops_fitting_and_the_policy_may_accept_that(monitor):
    guests = [
        vm(100, "pve1", maxmem=40 * GIB),
        *(vm(n, f"pve{n - 99}", maxmem=60 * GIB) for n in (101, 102)),
    ]
    with lab_of(guests, crs={}, resources=enrolled(guests[:1])) as lab:
        assert monitor(lab)["node_loss_survived"] == ALL_SURVIVED
        lab.event("load 101 0.25 0.9", "load 102 0.25 0.9")
        lab.rounds(2)
        seen = monitor(lab)
        assert seen["node_loss_survived"] == {**ALL_SURVIVED, "pve1": 0}
        assert (seen["findings"]["failover-memory blocker"], seen["node_loss_accepted"]) == (1, {})
        seen = monitor(lab, policy={"accept": [{"finding": "failover-memory", "reason": "known"}]})
    assert (seen["node_loss_survived"]["pve1"], seen["node_loss_accepted"]) == (0, {"pve1": 1})
    assert "failover-memory blocker" not in seen["findings"]


def test_a_stranded_guest_is_accepted_only_while_it_is_the_only_one(monitor):
    home = {"rule": "home", "type": "node-affinity", "nodes": "pve1", "strict": 1}
    policy = {"accept": [{"finding": "failover-stranded", "subjects": [100], "reason": "a GPU"}]}
    with lab_of(CROWDED, rules=[{**home, "resources": "vm:100"}]) as lab:
        assert monitor(lab, policy=policy)["node_loss_accepted"] == {"pve1": 1}
        lab.put("/cluster/ha/rules/home", type="node-affinity", resources="vm:100,vm:101")
        seen = monitor(lab, policy=policy)
    assert (seen["node_loss_survived"]["pve1"], seen["node_loss_accepted"]) == (0, {})


def test_what_is_unknown_is_absent(monitor):
    with lab_of() as lab:
        lab.event("stats-stop pve2", "time-jump 400")
        lab.rounds(1)
        seen = monitor(lab)
    assert seen["up"] == 1
    assert "imbalance_ratio" not in seen.series
    assert "pve1" not in seen["node_loss_survived"]


def test_a_window_a_pause_and_an_emergency_stop(monitor, tmp_path):
    office = {"quiet_hours": ["Mon-Fri 08:00-19:00"]}
    with lab_of() as lab:
        run_module("balancer_guard", lab, policy=office, output_dir=tmp_path)
        lab.event("time-jump 600")
        seen = monitor(lab, policy=office)
        assert (seen["balancer_enabled"], seen["quiet_time"]) == (0, 1)
        assert seen["claim_age_seconds"] == {"pause": 600}
        lab.event("time-jump 3600")
        assert monitor(lab, policy=office)["quiet_time"] == 0
        run_module("rollout_rollback", lab, to="balancer", output_dir=tmp_path)
        seen = monitor(lab)
        assert (seen["emergency_stop"], seen["claim_age_seconds"]) == (1, {})


def test_a_window_that_was_left_open(monitor, start_lab):
    lab = start_lab(snapshot(SPREAD_OUT, resources=enrolled(SPREAD_OUT)), round_seconds=0.02)
    run_module("maintenance_window", lab, state="open", resource_mode="freeze", across_runs=True)
    lab.event("time-jump 86400")
    seen = monitor(lab)
    assert seen["ha_armed"] == 0
    assert list(seen["claim_age_seconds"]) == ["window"]
    assert 86400 <= seen["claim_age_seconds"]["window"] < 2 * 86400


def test_each_kind_of_work_has_the_age_of_its_oldest_claim(monitor):
    notes = Notes().put(NodeWork("upgrade", "run", MONDAY_1755 - 50, ended=True, node="pve1"))
    notes = claims.with_claim(notes, claims.Work("drill", "other", MONDAY_1755 - 70, kind="drill"))
    for node, age in (("pve2", 90), ("pve3", 9000)):
        notes = with_drained(notes, node, DrainedNode(MONDAY_1755 - age))
    with lab_of() as lab:
        lab.put("/cluster/options", description=write_notes("", notes))
        passed = lab.simulation.world.now - MONDAY_1755
        seen = monitor(lab)
    ages = {kind: age - passed for kind, age in seen["claim_age_seconds"].items()}
    assert ages == {"node-work": 50, "drill": 70, "drain": 9000}
    assert seen["claim_abandoned"] == {"node-work": 1}
    assert list(seen["node_in_planned_work"]) == ["pve1", "pve2", "pve3"]


def test_drift_is_what_apply_lists(monitor):
    apart = {"name": "apart", "type": "resource-affinity", "affinity": "negative"}
    policy = {"crs": {"threshold": 25}, "rules": [{**apart, "resources": [100, 101]}]}
    with lab_of() as lab:
        listed = run_module("policy_apply", lab, check=True, policy=policy)["drift"]
        assert monitor(lab, policy=policy)["policy_drift_writes"] == len(listed) == 2
        run_module("policy_apply", lab, policy=policy)
        seen = monitor(lab, policy=policy)
        assert (seen["policy_drift_writes"], seen["policy_applicable"]) == (0, 1)
        fewer = {**policy, "resources": [{"guests": [100, 101]}]}
        drifts = [monitor(lab, policy=fewer, prune=on)["policy_drift_writes"] for on in ("", "yes")]
        assert drifts == [0, 1]

        policy["resources"] = [{"guests": ["deleted-guest"]}]
        run_module("policy_apply", lab, check=True, fails=True, policy=policy)
        seen = monitor(lab, policy=policy)
    assert (seen["up"], seen["policy_applicable"]) == (1, 0)
    assert "policy_drift_writes" not in seen.series
    assert seen["node_loss_survived"] == ALL_SURVIVED
    assert "cannot be applied" in seen.result["warnings"][0]


def test_rules_that_are_ignored_or_broken_and_an_uneven_spread(monitor):
    guests = spreads.web_servers(3, 1, 0)
    pair = {"type": "resource-affinity", "resources": "vm:100,vm:101"}
    rules = [
        {**pair, "rule": "apart", "affinity": "negative"},
        {**pair, "rule": "together", "affinity": "positive"},
        {
            "rule": "home",
            "type": "node-affinity",
            "resources": "vm:200",
            "nodes": "pve6",
            "strict": 1,
        },
    ]
    with DirectLab(spreads.zoned(guests, rules=rules)) as lab:
        # That the policy would repair the conflict does not count.
        repaired = {**spreads.POLICY, "rules": [{"name": "together", "enabled": False}]}
        found = monitor(lab, policy=repaired)["findings"]
    assert {"rule-ignored blocker", "rule-violated warning", "zone-skew warning"} <= found.keys()


def test_moves_even_the_load_out_bounce_and_are_forgotten_after_an_hour(monitor):
    with lab_of(CROWDED) as lab:
        before = monitor(lab, JOURNAL)
        assert before["balancer_moves_last_hour"] == {"ok": 0, "failed": 0, "bounced": 0}
        lab.rounds(30)
        after = monitor(lab, JOURNAL)
        assert after["balancer_moves_last_hour"] == {"ok": 2, "failed": 0, "bounced": 0}
        assert after["imbalance_ratio"] < 0.01 < 0.5 < before["imbalance_ratio"] <= 1
        lab.event("time-jump 3000")
        lab.post("/cluster/ha/resources/vm:100/migrate", node="pve1")
        lab.rounds(20)
        lab.event("time-jump 600")
        seen = monitor(lab, JOURNAL)
        assert seen["balancer_moves_last_hour"] == {"ok": 1, "failed": 0, "bounced": 1}
        lab.event("node-down pve3", "time-jump 3600")
        lab.rounds(1)
        assert monitor(lab, JOURNAL)["balancer_moves_last_hour"]["bounced"] == 0


@pytest.mark.parametrize(("event", "failed"), [("migrate-fails", 1), ("backup-starts", 0)])
def test_a_failed_move_counts_unless_a_backup_refused_it(monitor, event, failed):
    with lab_of(CROWDED) as lab:
        lab.event(f"{event} 100")
        lab.rounds(6)
        assert any("migration failed" in line for line in lab.journal())
        assert monitor(lab, JOURNAL)["balancer_moves_last_hour"]["failed"] == failed


def test_replicas_by_their_schedules_in_the_clusters_time_zone(monitor):
    now, hour = MONDAY_1755, 3600  # 18:55 in Berlin
    retry = {"fail_count": 3, "next_sync": now + 600}
    jobs = {
        100: {"last_sync": now - 600, "next_sync": now + 300},
        101: {"last_sync": now - 2 * hour, **retry},  # was due at 17:00
        102: {"last_sync": now - 72 * hour, "schedule": "mon..fri 18:00", **retry},
        103: {"last_sync": now - 240 * hour, "schedule": "monthly", "next_sync": now + 400 * hour},
        104: {"last_sync": 0, **retry},
        105: {"last_sync": now - 5 * hour, "disable": 1},
        106: {"last_sync": now - 5 * hour, "next_sync": now - 4 * hour},  # pvescheduler is dead
    }
    rows = [{"id": f"{n}-0", "guest": n, "target": "pve2", **job} for n, job in jobs.items()]
    guests = [vm(vmid, "pve1") for vmid in jobs]
    with lab_of(guests, crs={}, replication=rows, timezone="Europe/Berlin") as lab:
        seen = monitor(lab)
    ages = {100: 600, 101: 2 * hour, 102: 72 * hour, 103: 240 * hour, 104: math.inf}
    ages |= {105: 5 * hour, 106: 5 * hour}
    late = {100: 0, 101: 6900, 102: 3300, 103: 0, 104: math.inf, 106: 4 * hour}
    for name, expected in (("replica_age_seconds", ages), ("replica_overdue_seconds", late)):
        assert seen[name] == {f"vm:{vmid} pve2": value for vmid, value in expected.items()}


@pytest.mark.parametrize(
    ("job", "overdue"),
    [
        ({"last_sync": -55 * 60}, 2400),
        ({"last_sync": -115 * 60}, 6000),
        # Half a day is less than the pause over a weekend, and yet this morning's run is missing.
        ({"last_sync": -65 * 3600, "schedule": "mon..fri 02:00"}, 57300),
        ({"last_sync": -40 * 3600, "schedule": "sun 01:00"}, 0),
        ({"last_sync": -240 * 3600, "schedule": "monthly", "next_sync": 400 * 3600}, 0),
        ({"last_sync": -9 * 3600, "schedule": "2:00 UTC", "next_sync": -2 * 3600}, 7200),
    ],
)
def test_the_audit_calls_a_replica_behind_when_the_metric_passes_an_hour(monitor, job, overdue):
    times = {key: MONDAY_1755 + job[key] for key in job.keys() - {"schedule"}}
    row = {"id": "100-0", "guest": 100, "target": "pve2", **job, **times}
    guests = [vm(100, "pve1", config={"scsi0": "zfs:vm-100-disk-0"})]
    with lab_of(guests, crs={}, storage=STORAGE, replication=[row]) as lab:
        seen = monitor(lab)
    assert seen["replica_overdue_seconds"] == {"vm:100 pve2": overdue}
    assert ("replica-unusable warning" in seen["findings"]) == (overdue > 3600)


def test_promtool_accepts_every_metric_under_its_public_labels(monitor):
    label = 'a "b" \\ {{ 6 * 7 }}\n} 1\nevenkeel_up{cluster="ü'
    job = {"id": "100-0", "guest": 100, "target": "pve2", "last_sync": 0}
    with lab_of(replication=[job]) as lab:
        notes = with_drained(Notes(), 'pve"\\\n', DrainedNode(1))
        lab.put("/cluster/options", description=write_notes("", notes))
        seen = monitor(lab, JOURNAL, cluster_label=label, policy={"crs": {"threshold": 25}})
    assert (seen.clusters, seen["node_in_planned_work"]) == ({label}, {'pve"\\\n': 1})
    for labels in (
        'node="pve1"}',
        'kind="drain"}',
        'id="shutdown-policy",severity="info"}',
        'result="bounced"}',
        'sid="vm:100",target="pve2"} +Inf',
    ):
        assert labels in seen.text
    promtool("check", "metrics", text=seen.text)
