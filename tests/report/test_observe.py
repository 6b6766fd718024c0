"""The indicators against the lab's own record of what happened."""

import socket
from types import SimpleNamespace

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read import observe
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read.probes import run_probes
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import parse_policy
from support.clusters import snapshot, stopped, vm
from support.modules import run_module
from support.reports import BALANCING, lopsided


@pytest.fixture
def lab(start_lab):
    return start_lab(lopsided(crs=BALANCING, timezone="Asia/Kolkata"))


@pytest.fixture
def pass_time(monkeypatch):
    """Each of the watcher's sleeps becomes three rounds of the lab, and ten seconds of ours."""

    def install(lab, rounds=3):
        clock = SimpleNamespace(now=0)

        def sleep(_seconds):
            clock.now += 10
            if rounds:
                lab.rounds(rounds)

        monkeypatch.setattr(
            observe, "time", SimpleNamespace(sleep=sleep, monotonic=lambda: clock.now)
        )

    return install


def probing(lab, guests="all"):
    return {"probes": [{"guests": guests, "url": lab.probe_url}]}


def test_a_past_period_matches_the_journal(lab):
    lab.rounds(120)
    result = run_module("crs_observe", lab, since="20m")
    seen = result["indicators"]
    chosen = [line for line in lab.journal() if "auto rebalance" in line]
    assert (result["holds"], seen["balancer_moves"], len(chosen)) == (True, 4, 4)
    for move, line in zip(seen["migrations"], chosen, strict=True):
        assert f"{move['sid']} to {move['target']}" in line
        assert (move["source"], move["ok"]) == ("pve1", True)
    assert seen["imbalance_before"] > 70
    assert seen["imbalance_after"] < 1
    first = seen["nodes"][0]
    assert (first["cpu_before"], first["cpu_after"]) == pytest.approx((61.25, 21.25), abs=0.1)
    assert None not in (first["network_peak"], first["iowait_during"])
    assert lab.writes() == []

    later = run_module("crs_observe", lab, since="5m")
    assert later["holds"]
    assert "unproven" in later["progress"][0]


def test_a_move_by_hand_is_listed_and_not_counted(start_lab):
    lab = start_lab(lopsided())
    lab.post("/cluster/ha/resources/vm:100/migrate", node="pve2")
    lab.rounds(6)
    seen = run_module("crs_observe", lab)["indicators"]
    moves = [(move["sid"], move["target"], move["by_balancer"]) for move in seen["migrations"]]
    assert (moves, seen["balancer_moves"]) == ([("vm:100", "pve2", False)], 0)


@pytest.mark.parametrize(
    ("event", "limit", "breach"),
    [
        ("migrate-fails all", 99, "migrations failed"),
        ("guest-unhealthy 101", 99, "1 probe failed: vm:101 (appb)"),
        ("after 28 node-down pve3", 99, "pve3 is offline"),
        ("guest-healthy all", 3, "max_migrations_per_hour is 3"),
    ],
)
def test_breaches(lab, event, limit, breach):
    lab.event(event)
    lab.rounds(30)
    policy = probing(lab, [100, 101]) | {"rollout": {"max_migrations_per_hour": limit}}
    result = run_module("crs_observe", lab, policy=policy)
    assert not result["holds"]
    assert breach in " ".join(result["breaches"])


def test_a_token_that_cannot_read_the_journal_is_refused(lab):
    token = lab.token("Sys.Audit,VM.Audit,Pool.Audit")
    assert "Sys.Syslog" in run_module("crs_observe", lab, **token, fails=True)["msg"]


def test_a_live_watch_tells_each_move_and_catches_a_short_outage(lab, pass_time):
    pass_time(lab)
    for event in ("after 10 guest-unhealthy 103", "after 16 guest-healthy 103"):
        lab.event(event)
    lab.event("after 40 guest-removed 105")
    result = run_module("crs_observe", lab, duration="10m", policy=probing(lab, [103, 105]))
    seen = result["indicators"]
    assert seen["until"] - seen["since"] == 600
    assert sum(line.startswith("  Moved ") for line in result["progress"]) == seen["balancer_moves"]
    assert seen["balancer_moves"] >= 4
    assert [(one["sid"], one["failures"]) for one in seen["interruptions"]] == [("vm:103", 2)]


def test_a_watch_rides_out_an_outage_of_the_api(lab, pass_time):
    pass_time(lab)
    lab.event("after 4 api-down")
    lab.event("after 12 api-up")
    result = run_module("crs_observe", lab, duration="5m", api_retry_timeout=0)
    assert sum("does not answer" in line for line in result["progress"]) == 1
    assert (result["holds"], result["indicators"]["balancer_moves"]) == (True, 4)


def test_a_move_under_way_at_the_end_is_seen_through(start_lab, pass_time):
    lab = start_lab(lopsided(crs=BALANCING, lab={"migration_seconds": 120}))
    lab.event("migrate-fails all")
    pass_time(lab)
    result = run_module("crs_observe", lab, duration="60s")
    assert (result["holds"], result["indicators"]["failed"]) == (False, 1)


def test_a_clock_that_stands_still_times_out_and_check_mode_does_not_wait(lab, pass_time):
    pass_time(lab, rounds=0)
    result = run_module("crs_observe", lab, duration="1h", timeout="15s", fails=True)
    assert "1 h to go" in result["msg"]
    assert run_module("crs_observe", lab, duration="1h", check=True)["holds"]


def test_tcp_probes_and_a_guest_that_is_stopped_on_purpose():
    cluster = parse_snapshot(snapshot([vm(100, "pve1"), stopped(vm(101, "pve1"))]))
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        probe = {"guests": "all", "host": "127.0.0.1", "port": server.getsockname()[1]}
        policy = parse_policy({"probes": [probe]})
        refused = run_probes(cluster, policy)
        server.listen()
        answered = run_probes(cluster, policy)
    assert [(one.sid, one.ok) for one in refused + answered] == [
        ("vm:100", False),
        ("vm:100", True),
    ]


def test_a_probes_password_is_never_shown(lab):
    url = lab.probe_url.replace("://", "://monitor:hunter2@")
    lab.event("guest-unhealthy 100")
    result = run_module("crs_observe", lab, policy={"probes": [{"guests": 100, "url": url}]})
    assert "HTTP 503" in result["breaches"][0]
    assert "hunter2" not in str([result[key] for key in ("breaches", "indicators", "progress")])
