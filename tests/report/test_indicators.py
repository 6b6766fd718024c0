from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.history.indicators import (
    Indicators,
    disk_latency,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.history.migrations import (
    ObservedMove,
    join_migrations,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.history.node_load import (
    imbalance_over_time,
    node_figures,
    thinned,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.history.period import (
    read_period,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._api.journal import dated
from ansible_collections.evenkeel.pve.plugins.module_utils._model.activity import (
    DiskCounters,
    JournalEntry,
    MigrationTask,
    ProbeResult,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.cluster import Cluster, Node
from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import InputError
from ansible_collections.evenkeel.pve.plugins.module_utils._model.history import Series, pack_column

BERLIN = ZoneInfo("Europe/Berlin")
CHOICE = "auto rebalance - migrate vm:106 to n3 (expected change for imbalance from 54.8% to 27.3%)"


def epoch(text, zone=UTC):
    return int(datetime.fromisoformat(text).replace(tzinfo=zone).timestamp())


def journal_times(stamps, zone, earliest):
    lines = [f"{stamp} n1 pve-ha-crm[7]: {CHOICE}" for stamp in stamps]
    return [time for time, _line in dated(["-- Boot 1 --", *lines], zone, earliest)]


def test_journal_crosses_the_new_year():
    times = journal_times(["Dec 31 23:59:50", "Jan  1 00:00:10"], UTC, epoch("2026-12-31 20:00"))
    assert times == [epoch("2026-12-31 23:59:50"), epoch("2027-01-01 00:00:10")]


def test_journal_crosses_the_hour_that_comes_twice():
    first, second = journal_times(
        ["Oct 25 02:50:00", "Oct 25 02:10:00"], BERLIN, epoch("2026-10-25 01:00", BERLIN)
    )
    assert (first, second - first) == (epoch("2026-10-25 00:50"), 20 * 60)


def joined(tasks, journal, groups=()):
    return join_migrations(tasks, journal, lambda sid: next((g for g in groups if sid in g), ()))


def test_only_the_journal_gives_a_move_to_the_balancer():
    tasks = [MigrationTask("vm:1", "a", 110, 140), MigrationTask("vm:2", "a", 110, 120)]
    journal = [
        JournalEntry(100, "chosen", "vm:1", "b"),
        JournalEntry(100, "ordered", "vm:2", "c", "a"),
    ]
    assert joined(tasks, journal) == [
        ObservedMove("vm:1", "a", "b", 110, 30, True, by_balancer=True),
        ObservedMove("vm:2", "a", "c", 110, 10, True, by_balancer=False),
    ]


def test_a_later_move_by_hand_is_not_the_balancers():
    tasks = [MigrationTask("vm:1", "a", 110, 140), MigrationTask("vm:1", "b", 200, 230)]
    moves = joined(tasks, [JournalEntry(100, "chosen", "vm:1", "b")])
    assert [move.by_balancer for move in moves] == [True, False]


def test_partners_count_only_when_they_moved_along():
    tasks = [MigrationTask(sid, "a", 110, 120) for sid in ("vm:1", "vm:2")]
    moves = joined(tasks, [JournalEntry(100, "chosen", "vm:1", "b")], [{"vm:1", "vm:2", "vm:3"}])
    assert [(move.sid, move.by_balancer) for move in moves] == [("vm:1", True), ("vm:2", True)]


def test_a_failure_counts_without_a_task():
    journal = [JournalEntry(100, "chosen", "ct:1", "b"), JournalEntry(130, "failed", "ct:1")]
    assert [move.ok for move in joined([], journal)] == [False]


def moved(started, source="a", target="b", sid="vm:1", ok=True, by_balancer=True):
    return ObservedMove(
        sid, source, target, started, 20, ok, by_balancer, None if ok else "no route"
    )


@pytest.mark.parametrize(
    ("seen", "breach"),
    [
        ({}, None),
        ({"migrations": [moved(10, ok=False)]}, "1 migration failed: vm:1 from a to b (no route)"),
        ({"migrations": [moved(10, ok=False, by_balancer=False)]}, None),
        ({"migrations": [moved(10), moved(900, "b", "a")]}, "1 guest bounced back"),
        ({"migrations": [moved(10), moved(900, "b", "c")]}, None),
        ({"migrations": [moved(10), moved(7000, "b", "a")]}, None),
        ({"migrations": [moved(10), moved(900, "b", "a", by_balancer=False)]}, None),
        ({"migrations": [moved(n, sid=f"vm:{n}") for n in range(6)]}, None),
        ({"migrations": [moved(n, sid=f"vm:{n}") for n in range(7)]}, "a rate of 3.5 an hour"),
        ({"probe_failures": [ProbeResult("vm:1", "web:80", False, "refused")]}, "1 probe failed"),
        ({"unread": {"n2": "n2 is offline"}}, "What the balancer did is unknown"),
    ],
)
def test_what_holds(seen, breach):
    breaches = Indicators(0, 7200, **seen).breaches(max_migrations_per_hour=3)
    assert [breach in text for text in breaches] == ([True] if breach else [])


def test_no_move_is_unproven_and_a_short_period_is_rated_over_an_hour():
    assert "unproven" in Indicators(0, 300).summary()[0]
    assert Indicators(0, 300, migrations=[moved(10)]).migrations_per_hour == 1


def series(**columns):
    return Series(0, 60, {key: pack_column(samples) for key, samples in columns.items()})


def test_node_figures_leave_out_the_samples_that_straddle_an_edge():
    cpu = [0.8] * 10 + [0.6] * 3 + [0.2] * 8
    history = series(cpu=cpu, netin=[100] * 11 + [900] + [100] * 9, netout=[50] * 21)
    figures = node_figures(Node("a"), history, 600, 1200, 720, ends_now=False)
    assert (figures.cpu_before, figures.cpu_after) == (80, 20)
    assert (figures.network_before, figures.network_peak) == (150, 950)
    assert (figures.memory_after, figures.iowait_during) == (None, None)


def test_imbalance_history_skips_a_node_that_was_down():
    full = {"memtotal": [10, 10], "memused": [0, 0]}
    nodes = [series(cpu=cpu, **full) for cpu in ([0.5, 0.5], [0.5, 0.5], [0.0, None])]
    assert imbalance_over_time(nodes) == [(0, 50), (60, 0)]


def test_thinning_keeps_the_peak():
    points = thinned([(time, 99 if time == 501 else 1) for time in range(1000)], 100)
    assert (len(points), max(value for _time, value in points)) == (100, 99)


def test_latency_leaves_out_counters_that_were_reset():
    steady = DiskCounters(100, 100_000_000), DiskCounters(200, 500_000_000)
    latency = disk_latency([steady, (DiskCounters(900, 900), DiskCounters(5, 5))])
    assert (latency.vms, latency.before, latency.during) == (1, 1, 4)


NOW = epoch("2026-07-01 12:00")
CLUSTER = Cluster({}, {}, timezone="Europe/Berlin", utc_offset=7200)


@pytest.mark.parametrize(
    ("since", "until", "length", "expected"),
    [
        (None, "", " ", (NOW - 3600, None)),
        ("24h", None, None, (NOW - 86400, None)),
        ("2 hours ago", "-1h", None, (NOW - 7200, NOW - 3600)),
        (str(NOW - 5), None, 60, (NOW - 5, NOW + 55)),
        (None, None, "15m", (NOW, NOW + 900)),
        (None, "now", "15m", (NOW - 900, NOW)),
        (None, NOW + 50, None, (NOW, NOW + 50)),
        ("2026-07-01 08:00", "2026-07-01T08:00Z", None, (NOW - 6 * 3600, NOW - 4 * 3600)),
        ("2026-01-01", None, None, (epoch("2025-12-31 23:00"), None)),
    ],
)
def test_periods_as_people_write_them(since, until, length, expected):
    assert read_period(CLUSTER, NOW, since, until, length) == expected


@pytest.mark.parametrize(
    ("since", "until", "length", "message"),
    [
        (3600, None, None, "give its unit"),
        ("yesterday", None, None, "with its unit"),
        ("2026-13-01", None, None, "cannot read"),
        ("2026-07-02", None, None, "has not reached"),
        ("1h", "2h", None, "is before since"),
        ("2h", "1h", "1h", "Leave one of them out"),
    ],
)
def test_periods_that_make_no_sense(since, until, length, message):
    with pytest.raises(InputError, match=message):
        read_period(CLUSTER, NOW, since, until, length)
