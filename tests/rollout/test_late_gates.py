"""What is judged days after a rollout began: the rate, the clock, backups and the rules."""

from functools import partial

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.history.rate import RateLimit
from support.clusters import snapshot, vm
from support.rollouts import roll

HOUR, DAY = 3600, 86400
LONG = 20 * DAY
APART = {"name": "apart", "affinity": "negative", "resources": [100, 101]}


def policy(**rollout):
    return {
        "crs": {"auto_rebalance": True, "threshold": 15, "margin": 1, "hold_duration": 2},
        "resources": [{"guests": "all"}],
        "rules": [APART],
        "rollout": {"pilot": 100, "pilot_observe": "0s", "observe": f"{LONG}s", **rollout},
    }


def pair_and(others):
    """Two idle guests kept apart, and busy ones that all stand on pve1."""
    idle = [vm(100, "pve2", cpu=0.01), vm(101, "pve3", cpu=0.01)]
    return snapshot([*idle, *(vm(102 + n, "pve1", cpu=0.8) for n in range(others))])


def at_full_scope(start_lab, directory, others, **rollout):
    lab, asked = start_lab(pair_and(others), stepped=True), policy(**rollout)

    def again(**params):
        return roll(lab, directory, asked, wait=False, **params)

    assert again()["rollout"]["step"] == 7
    lab.rounds(60)
    return lab, again


def end_of_period(lab):
    lab.event(f"time-jump {LONG}")
    lab.rounds(3)


@pytest.mark.parametrize(
    ("times", "catching_up", "too_many"),
    [
        ([0, 60, 120], 0, False),
        ([0, 60, 120, 180], 0, True),
        ([0, 60, 120, HOUR + 60], 0, False),
        ([0, 60, 120, 180, 240], 2, False),
        ([0, 60, 120, 180, 240, 300], 2, True),
        ([0, DAY, DAY + 60, DAY + 120, DAY + 180], 5, True),
    ],
)
def test_the_busiest_hour_after_catching_up(times, catching_up, too_many):
    assert bool(RateLimit(3, HOUR, catching_up).breach(times)) == too_many


@pytest.mark.parametrize("burst", [False, True])
def test_a_late_run_excuses_catching_up_and_not_a_burst(start_lab, tmp_path, burst):
    lab, again = at_full_scope(start_lab, tmp_path, 9, max_migrations_per_hour=1)
    assert sum("auto rebalance" in line for line in lab.journal()) >= 4
    if burst:
        lab.event(f"time-jump {3 * HOUR}")
        for guest in lab.cluster().guests.values():
            lab.event(f"load {guest.vmid} {0.95 if guest.node == 'pve2' else 0.01}")
        lab.rounds(60)
    end_of_period(lab)
    result = again(fails=burst)
    assert ("max_migrations_per_hour is 1" in result.get("msg", "")) == burst
    assert lab.cluster().crs.balancing == result["rollout"]["finished"] == (not burst)


def test_one_clock_does_not_end_an_observation_between_runs(start_lab, tmp_path):
    lab, again = at_full_scope(start_lab, tmp_path, 0)
    before = again()["rollout"]
    for skew in (2 * LONG, -2 * LONG):
        lab.event(f"clock-skew pve1 {skew}")
        assert again()["rollout"] == before
    lab.event("clock-skew pve1 0")
    end_of_period(lab)
    assert again()["rollout"]["finished"]


@pytest.mark.parametrize("cause", ["backup-starts", "migrate-fails"])
def test_a_backup_counts_against_no_guest(start_lab, tmp_path, cause):
    lab, asked = start_lab(pair_and(3), stepped=True), policy(max_migrations_per_hour=3)
    roll(lab, tmp_path, asked, steps="1-6")
    lab.event(*(f"{cause} {vmid}" for vmid in (102, 103, 104)))
    harmless = cause == "backup-starts"
    brief = {**asked, "rollout": {**asked["rollout"], "observe": "10m"}}
    result = roll(lab, tmp_path, brief, steps="7", fails=not harmless)
    lab.rounds(2)  # the manager writes it down a round after the task has failed
    assert sum("migration failed" in line for line in lab.journal()) > (3 if harmless else 0)
    pinned = [sid for sid, resource in lab.cluster().resources.items() if resource.pinned]
    assert (bool(pinned), lab.cluster().crs.balancing) == (not harmless, harmless), result


def test_a_rollout_finishes_only_with_its_rules_in_force(start_lab, tmp_path):
    lab, again = at_full_scope(start_lab, tmp_path, 0)
    end_of_period(lab)
    again(steps="7")
    rule = partial(lab.put, "/cluster/ha/rules/apart", type="resource-affinity")

    rule(disable=1)
    assert "rule-disabled" in again(fails=True)["msg"]
    rule(delete="disable")
    lab.delete("/cluster/ha/resources/vm:101")
    assert "rule-ignored" in again(fails=True)["msg"]
    lab.post("/cluster/ha/resources", sid="vm:101", state="started")
    lab.delete("/cluster/ha/rules/apart")
    assert "declares apart" in again(fails=True)["msg"]
    lab.event("migrate-fails all")
    members = {"resources": "vm:100,vm:101", "affinity": "positive"}
    lab.post("/cluster/ha/rules", rule="apart", type="resource-affinity", **members)
    assert "rule-violated" in again(fails=True, timeout=1)["msg"]
    lab.event("migrate-works all")
    assert again()["rollout"]["finished"]
