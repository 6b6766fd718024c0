"""Backup schedules against quiet hours."""

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.audit.checks.backup_schedule import (  # noqa: E501
    parse_schedule,
)
from support.audited import BALANCING, cluster, found, only

NAME = "balancer-during-backup"


def backed_up(**job):
    return cluster(crs=BALANCING, backup_jobs=[{"id": "job", **job}])


@pytest.mark.parametrize(
    ("text", "periods"),
    [
        ("21:00", ["daily 21:00-23:00"]),
        ("daily", ["daily 00:00-02:00"]),
        ("2,22:30", ["daily 02:30-04:30", "daily 22:30-00:30"]),
        ("mon..wed,Sat 1:15", ["Mon,Tue,Wed,Sat 01:15-03:15"]),
        ("sun *-1..7 01:00", ["Sun 01:00-03:00"]),
        ("*-*-01 03:00:00", ["daily 03:00-05:00"]),
        ("mon..fri 7..18:00/15", ["Mon,Tue,Wed,Thu,Fri 07:00-20:45"]),
        ("*/2:00", ["daily"]),
        ("*/30", ["daily"]),
        ("sat", ["Sat 00:00-02:00"]),
    ],
)
def test_the_cure_covers_the_schedule(text, periods):
    assert parse_schedule(text).periods(120) == periods
    data = backed_up(schedule=text)
    assert found(data, NAME, only(data, NAME)["policy_lines"]) == []


@pytest.mark.parametrize("text", ["", "03:00 UTC", "25:00", "someday", "*/0"])
def test_a_schedule_that_cannot_be_read_is_unknown(text):
    assert only(backed_up(schedule=text), NAME)["severity"] == "unknown"


@pytest.mark.parametrize(
    ("job", "raised"),
    [
        ({"schedule": "mon..fri 22:00"}, False),
        ({"schedule": "22:00"}, True),
        ({"dow": "sat", "starttime": "22:00"}, True),
        ({"schedule": "12:00", "vmid": "100,900"}, True),
        ({"schedule": "12:00", "vmid": "900"}, False),
        ({"schedule": "12:00", "pool": "other"}, False),
        ({"schedule": "12:00", "all": 1, "exclude": "100,101,102"}, False),
    ],
    ids=str,
)
def test_only_a_start_outside_quiet_hours_for_a_movable_guest_counts(job, raised):
    assert bool(found(backed_up(**job), NAME, {"quiet_hours": ["Mon-Fri 21:00-05:00"]})) == raised
