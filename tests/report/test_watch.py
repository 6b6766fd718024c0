"""A long watch reads each row once, and one node's clock cannot end it or hide a move."""

import json
from types import SimpleNamespace

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read import observe
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read.lists import (
    cluster_time,
)
from support.clusters import snapshot
from support.direct_lab import DirectLab
from support.modules import open_session, run_module
from support.reports import BALANCING, lopsided

DAY = 86400


class CountingLab(DirectLab):
    rows = 0

    def exchange(self, request, node):
        reply = super().exchange(request, node)
        if request.path.startswith("/nodes/") and request.path.endswith(("/syslog", "/tasks")):
            self.rows += sum("No entries" not in str(row) for row in json.loads(reply.body)["data"])
        return reply


@pytest.fixture
def watch(monkeypatch):
    """Each of the watcher's sleeps is three rounds of the lab."""

    def run(lab, duration):
        clock = SimpleNamespace(now=0)

        def sleep(_seconds):
            clock.now += 30
            lab.rounds(3)

        fake = SimpleNamespace(sleep=sleep, monotonic=lambda: clock.now)
        monkeypatch.setattr(observe, "time", fake)
        return run_module("crs_observe", lab, duration=duration)

    return run


def moves(result):
    keys = ("sid", "source", "target", "ok", "by_balancer")
    return [[move[key] for key in keys] for move in result["indicators"]["migrations"]]


def test_a_longer_watch_reads_no_more_rows_and_sees_what_a_look_back_sees(watch):
    rows = []
    for duration in ("10m", "40m"):
        with CountingLab(lopsided(crs=BALANCING)) as lab:
            live = watch(lab, duration)
            rows.append(lab.rows)
            afterwards = run_module("crs_observe", lab, since=duration)
        assert live["indicators"]["migrations"] == afterwards["indicators"]["migrations"]
        assert live["indicators"]["balancer_moves"] == 4
    assert rows[0] == rows[1] > 0


@pytest.mark.parametrize("jump", [600, 3 * DAY, -600, -3 * DAY])
@pytest.mark.parametrize("node", ["pve1", "pve2"])
def test_a_clock_that_jumps_during_a_watch_changes_nothing(watch, node, jump):
    with DirectLab(lopsided(crs=BALANCING)) as lab:
        calm = watch(lab, "10m")
    with DirectLab(lopsided(crs=BALANCING)) as lab:
        began = lab.simulation.world.now
        lab.event(f"after 8 clock-jump {node} {jump}")
        jumped = watch(lab, "10m")
        assert lab.simulation.world.now - began == 600
    assert jumped["holds"]
    assert moves(jumped) == moves(calm)


@pytest.mark.parametrize(("jump", "breach"), [(DAY, "failed"), (-DAY, "cannot be dated")])
def test_a_look_back_over_a_jump_is_no_pass_on_nothing(jump, breach):
    with DirectLab(lopsided(crs=BALANCING)) as lab:
        lab.rounds(1)
        lab.event("migrate-fails all", f"clock-jump {lab.cluster().manager.master} {jump}")
        lab.rounds(30)
        assert breach in " ".join(run_module("crs_observe", lab, since="10m")["breaches"])


@pytest.mark.parametrize("jump", [DAY, -DAY])
@pytest.mark.parametrize("node", ["pve1", "pve2"])
def test_of_two_nodes_the_one_that_ran_on_evenly_is_believed(node, jump):
    with DirectLab(snapshot(nodes=("pve1", "pve2"), time=1_700_000_000)) as lab:
        session = open_session(lab)
        before = cluster_time(session)
        lab.event(f"clock-jump {node} {jump}")
        assert cluster_time(session) == before
        # A new run cannot tell, and takes the time that ends nothing early.
        assert cluster_time(open_session(lab)) == min(before, before + jump)
