"""What the upgrade makes of apt, dpkg and the boot tool."""

import pytest

from support.maintenance import Failed

NODE = ["pve2"]


@pytest.fixture
def run(stepped_lab, new_run):
    return new_run(stepped_lab(lab={"version": "9.1.4"}, crs={"ha": "static"}))


def step(run, name, commands=()):
    return run.module("maintenance_upgrade", step=name, answers=run.shell(NODE, commands))


def choose(run):
    return step(run, "choose", step(run, "identify")["commands"])["nodes"]


def install(run):
    commands = step(run, "identify")["install"]
    [started] = run.shell(NODE, [commands["start"]])
    step(run, "installed", commands["checks"])
    return started


def test_a_repository_that_cannot_be_reached_fails_the_upgrade(run):
    run.lab.event("repository-down pve3")
    assert choose(run) == NODE
    run.lab.event("repository-down pve2")
    assert run.lab.shell("pve2", "apt-get update")["rc"] == 0
    with pytest.raises(Failed, match="Failed to fetch"):
        choose(run)


def test_a_dropped_session_harms_only_an_upgrade_that_runs_in_it(run):
    run.lab.event("ssh-drops pve2")
    assert install(run)["unreachable"]
    run.lab.event("version pve2 9.1.4", "ssh-drops pve2")
    run.shell(NODE, ["apt-get -y dist-upgrade"])
    with pytest.raises(Failed, match="dpkg --configure -a"):
        choose(run)


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ("upgrade-fails pve2", r"(?s)exit status 100.*dpkg returned an error"),
        ("upgrade-hangs pve2", "has not ended"),
        ("command-fails systemd-run", "did not start"),
    ],
)
def test_an_upgrade_that_did_not_finish_stops_the_run_and_can_be_repeated(run, event, message):
    run.lab.event(event)
    with pytest.raises(Failed, match=message):
        install(run)
    run.lab.event("upgrade-works", "command-works systemd-run")
    run.lab.shell("pve2", "dpkg --configure -a")
    install(run)
    assert run.lab.cluster().nodes["pve2"].version >= (9, 2)


@pytest.mark.parametrize(
    ("pins", "boots_new"),
    [
        ([], True),
        (["{old}"], False),
        (["{old} --next-boot"], False),
        (["{old}", "{new} --next-boot"], True),
        (["{new}", "{old} --next-boot"], False),
    ],
)
def test_a_kernel_pinned_for_the_next_boot_counts(run, pins, boots_new):
    install(run)
    *_head, old, new = run.lab.shell("pve2", "proxmox-boot-tool kernel list")["stdout"].split()
    for pin in pins:
        run.lab.shell("pve2", f"proxmox-boot-tool kernel pin {pin.format(old=old, new=new)}")
    choose(run)
    assert (f"would boot {new}" in run.said[-1]) == boots_new
    run.lab.event("node-down pve2", "node-up pve2")
    assert run.lab.shell("pve2", "uname -r")["stdout"].strip() == (new if boots_new else old)
