"""The loss of each node at the past week's peak."""

from support.clusters import GIB, enrolled, snapshot, vm
from support.filters import load_filter
from support.histories import DAY, HOUR, NOW, WEEK, recorded

audit = load_filter("audit")
PEAK = NOW - 3 * DAY + 2 * HOUR


def audited(peak, now=10, **policy):
    """Nodes have 64 GiB. Only the guest of pve2 swells, and pve3 has no room for anybody."""

    def mem(time):
        return (peak if time == PEAK else now) * GIB

    guests = [
        recorded(vm(100, "pve1", maxmem=30 * GIB, mem=20 * GIB), frames=WEEK),
        recorded(vm(101, "pve2", maxmem=40 * GIB, mem=now * GIB), frames=WEEK, mem=mem),
        recorded(vm(102, "pve3", maxmem=60 * GIB, mem=60 * GIB), frames=WEEK),
    ]
    cluster = snapshot(guests, resources=enrolled(guests[:1]), crs={"ha": "dynamic"})
    answer = audit(cluster, policy=policy)
    return answer, {one["id"]: one for one in answer["findings"]}


def test_a_loss_that_fits_only_outside_the_peak_is_a_warning_that_names_the_hour():
    answer, findings = audited(peak=35)
    assert answer["failover"]["pve1"]["survived"] is True
    finding = findings["failover-memory-at-peak"]
    assert (finding["severity"], finding["subjects"]) == ("warning", ["pve1"])
    assert "1970-04-08 02:00" in finding["message"]
    assert "losing pve1 puts 66 GiB on pve2" in finding["message"]
    assert "Free or add 4 GiB" in finding["remedy"]


def test_no_warning_for_a_peak_that_fits_or_a_loss_that_fails_even_now():
    assert "failover-memory-at-peak" not in audited(peak=30)[1]
    findings = audited(peak=38, now=35)[1]
    assert "failover-memory" in findings
    assert "failover-memory-at-peak" not in findings


def test_a_peak_that_barely_fits_is_a_warning_if_the_guests_have_shown_that_they_use_more():
    def swelling(vmid, when, peak):
        guest = vm(vmid, "pve2", maxmem=30 * GIB, mem=5 * GIB)
        return recorded(guest, frames=WEEK, mem=lambda time: (peak if time == when else 5) * GIB)

    def found(peak):
        guests = [
            recorded(vm(100, "pve1", maxmem=30 * GIB, mem=20 * GIB), frames=WEEK),
            swelling(101, PEAK, peak),
            swelling(102, PEAK + DAY, peak),
            recorded(vm(103, "pve3", maxmem=60 * GIB, mem=60 * GIB), frames=WEEK),
        ]
        cluster = snapshot(guests, resources=enrolled(guests[:1]), crs={"ha": "dynamic"})
        return {one["id"]: one for one in audit(cluster)["findings"]}

    # 61 GiB of 62 at either peak.
    finding = found(peak=25)["failover-memory-at-peak"]
    assert (finding["severity"], finding["subjects"]) == ("warning", ["pve1"])
    assert "not at a peak a little higher than the past week's" in finding["message"]
    assert "02:00 (UTC) plus 5 %, losing pve1 puts 64.1 GiB" in finding["message"]
    # Both peaks at once would not fit, but no hour came near that.
    assert "failover-memory-at-peak" not in found(peak=20)
