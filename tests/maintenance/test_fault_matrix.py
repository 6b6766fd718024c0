"""Every fault at every phase. docs/maintenance.md lists them."""

from contextlib import suppress
from itertools import count

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._api.client import Client
from support.clusters import GIB, node, vm
from support.maintenance import (
    NODES,
    Failed,
    Killed,
    assert_no_reboot_did_harm,
    assert_nothing_is_left,
    placement,
    seen,
)

pytestmark = pytest.mark.slow

# fault: (what happens, what mends it)
FAULTS = {
    "ssh lost": ("ssh-down pve2", "ssh-up pve2"),
    "node down": ("node-down pve3", "node-up pve3"),
    "api node down": ("api-down pve4", "api-up pve4"),
    "every api down": ("api-down", "api-up"),
    "quorum lost": ("quorum-lost", "network-heals"),
    "migration fails": ("migrate-fails all", "migrate-works all"),
    "migration hangs": ("migrate-hangs all", "migrate-works all"),
    "disarm hangs": ("disarm-hangs", "disarm-works"),
    "reboot ignored": ("reboot-ignored pve2", "reboot-works pve2"),
    "reboot hangs": ("reboot-hangs pve2", "node-up pve2"),
}
# Too small to be given a guest, so that only its API matters.
WITH_API_NODE = [*NODES, node("pve4", maxmem=4 * GIB)]
WINDOW = ("open", "work", "close")
ROLLING = ("prepare", "enable", "drain", "work", "verify", "disable", "return", "finish")

# fault: the phases at which it is tried, and those of them at which the run ends well
WINDOW_MATRIX = {
    "node down": (WINDOW, ()),
    "api node down": (WINDOW, WINDOW),
    "every api down": (WINDOW, ()),
    "quorum lost": (WINDOW, ()),
    "disarm hangs": (WINDOW, ("work", "close")),
}
ROLLING_MATRIX = {
    "ssh lost": (ROLLING, ("return", "finish")),
    "node down": (ROLLING, ("finish",)),
    "api node down": (ROLLING, ROLLING),
    "every api down": (ROLLING, ()),
    "quorum lost": (ROLLING, ()),
    "migration fails": (("prepare", "drain", "return"), ()),
    "migration hangs": (("prepare", "drain", "return"), ()),
    "reboot ignored": (("verify",), ()),
    "reboot hangs": (("verify",), ()),
}


def cases(matrix):
    return [
        pytest.param(fault, phase, phase in survived, id=f"{fault} at {phase}")
        for fault, (phases, survived) in matrix.items()
        for phase in phases
    ]


def busy_lab(stepped_lab, stride=1):
    """pve2 has a guest for each way of leaving: by HA, by us, and by being shut down."""
    gpu = vm(103, "pve2", config={"hostpci0": "0000:01:00.0"})
    return stepped_lab(
        gpu,
        nodes=WITH_API_NODE,
        outside_ha=[vm(200, "pve2")],
        lab={"ceph": "healthy"},
        stride=stride,
    )


def roll(run, nodes=("pve2",)):
    run.roll(nodes, reboot="always", remaining_guests="migrate_or_shutdown")


def ends_well(work, run):
    try:
        work(run)
    except Failed:
        return False
    finally:
        run.end()
    return True


def mend_and_recover(lab, new_run, fault):
    lab.event(FAULTS[fault][1])
    lab.rounds(20)
    new_run(lab).recover()
    assert_nothing_is_left(lab)
    assert_no_reboot_did_harm(lab)


def on_two_hosts(lab, new_run):
    return new_run(lab, api_host=[lab.hosts["pve4"], lab.hosts["pve3"]], api_port=None)


@pytest.mark.parametrize(("fault", "phase", "survived"), cases(WINDOW_MATRIX))
def test_window(stepped_lab, new_run, fault, phase, survived):
    lab = stepped_lab(nodes=WITH_API_NODE)
    run = on_two_hosts(lab, new_run)
    run.at[phase] = [FAULTS[fault][0]]
    assert ends_well(lambda run: run.window(), run) == survived
    if survived:
        assert_nothing_is_left(lab)
    if phase != "open":
        assert [reboot for reboot in lab.reboots() if reboot["cause"] == "fence"] == []
    mend_and_recover(lab, new_run, fault)


@pytest.mark.parametrize(("fault", "phase", "survived"), cases(ROLLING_MATRIX))
def test_rolling(stepped_lab, new_run, fault, phase, survived):
    lab = busy_lab(stepped_lab, stride=3)
    run = on_two_hosts(lab, new_run)
    run.at[phase] = [FAULTS[fault][0]]
    assert ends_well(roll, run) == survived
    if fault not in ("every api down", "quorum lost"):
        assert seen(lab).crs.auto_rebalance
    mend_and_recover(lab, new_run, fault)
    assert placement(lab)["vm:103"] == ("pve2", "running")


def test_a_disarm_that_never_completes_is_taken_back(stepped_lab, new_run):
    lab = stepped_lab()
    lab.event("disarm-hangs")
    run = new_run(lab)
    run.at["work"] = AssertionError
    with pytest.raises(Failed, match=r"did not open, and HA is armed.*Last seen"):
        run.window()
    assert_nothing_is_left(lab)


def test_a_drain_that_fails_is_undone_and_no_other_node_is_touched(stepped_lab, new_run):
    lab = busy_lab(stepped_lab)
    before = placement(lab)
    lab.event("migrate-fails 101")
    with pytest.raises(Failed, match=r"vm:101 .* failed to leave pve2"):
        roll(new_run(lab), ["pve2", "pve3"])
    assert placement(lab) == before
    assert lab.reboots() == []
    assert_nothing_is_left(lab)


def test_a_failing_task_keeps_guests_off_the_node_until_recover(stepped_lab, new_run):
    lab = busy_lab(stepped_lab)
    before, run = placement(lab), new_run(lab)
    run.at["work"] = Failed
    with pytest.raises(Failed, match=r"stays in maintenance and vm:103 .* STAYS SHUT DOWN"):
        roll(run, ["pve2", "pve3"])
    cluster = seen(lab)
    assert [name for name, one in cluster.nodes.items() if not one.online] == ["pve2"]
    assert cluster.crs.auto_rebalance
    new_run(lab).recover()
    assert placement(lab) == before
    assert_nothing_is_left(lab)


@pytest.mark.parametrize("work", [lambda run: run.window(), roll], ids=["window", "rolling"])
def test_a_kill_after_any_write_is_recovered(stepped_lab, new_run, monkeypatch, work):
    """`recover` comes at once, while what the last write ordered has yet to happen."""
    lab = busy_lab(stepped_lab)
    running = {sid: status for sid, (_node, status) in placement(lab).items()}
    send = Client._retrying
    for last in count(1):
        writes = count(1)

        def dying(client, method, *arguments, last=last, writes=writes, **options):
            answer = send(client, method, *arguments, **options)
            if method != "GET" and next(writes) == last:
                raise Killed
            return answer

        run, finished = new_run(lab), False
        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Client, "_retrying", dying)
            work(run)
            finished = True
        run.end()
        new_run(lab).recover()
        lab.rounds(10)
        assert_nothing_is_left(lab)
        assert_no_reboot_did_harm(lab)
        assert {sid: status for sid, (_node, status) in placement(lab).items()} == running
        assert placement(lab)["vm:200"][0] == "pve2"
        if finished:
            break
    assert last > 4


@pytest.mark.parametrize("phase", ["drain", "return"])
def test_a_kill_after_a_node_command_is_recovered(stepped_lab, new_run, phase):
    lab = busy_lab(stepped_lab)
    before, run = placement(lab), new_run(lab)
    run.at[phase] = Killed
    with pytest.raises(Killed):
        roll(run)
    run.end()
    new_run(lab).recover()
    assert placement(lab) == before
    assert_nothing_is_left(lab)
