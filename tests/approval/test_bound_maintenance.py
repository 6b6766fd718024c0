"""Rolling work and upgrades under an approved plan."""

import json
from pathlib import Path

import pytest

from support.approval import bound, happen, refusal
from support.awx_variables import handed_over
from support.clusters import ct, vm
from support.maintenance import NODES, Failed, Killed, Run, small_cluster
from support.modules import run_module

TERMS = {"reboot": "always", "remaining_guests": "migrate_or_shutdown", "tasks": "work.yml"}


@pytest.fixture
def lab(direct_lab):
    Path("work.yml").write_text("- ansible.builtin.raw: echo\n")
    return direct_lab(small_cluster([ct(200, "pve2", name="dns")], [vm(300, "pve3", name="old")]))


@pytest.fixture
def new_run(lab):
    class DirectRun(Run):
        def shell(self, nodes, commands, stop=False):
            pairs = [(node, command) for node in nodes for command in commands]
            return [{"item": [{"node": n, "host": n}, c], **lab.shell(n, c)} for n, c in pairs]

    runs = []

    def start():
        runs.append(DirectRun(lab))
        return runs[-1]

    yield start
    for run in runs:
        run.end()


def planned(run, nodes=NODES, **terms):
    run.roll(nodes, check=True, **{**TERMS, **terms})
    return run.plan


def refused(lab, run, nodes=NODES, **terms):
    earlier = lab.writes()
    with pytest.raises(Failed) as failure:
        run.roll(nodes, **{**TERMS, **terms})
    assert lab.writes() == earlier
    return str(failure.value)


def rebooted(lab):
    return [row["node"] for row in lab.reboots()]


def test_each_node_is_worked_on_once_however_often_the_plan_is_run(lab, new_run):
    checked = planned(new_run())
    told = "\n".join(checked["progress"])
    assert "3 nodes, one at a time: pve2, pve3, pve1." in told
    assert "Each node is rebooted." in told
    assert "The tasks: work.yml, sha256 " in told
    assert "ct:200 (dns): will restart on its way from pve2" in told
    assert lab.writes() == []

    happen(lab, "load all 0.9", "guest-moved 300 pve1", "guest-created 301 pve1 status=stopped")
    run = new_run()
    run.at["disable"] = lambda: run.at.update(work=Killed)
    with pytest.raises(Killed):
        run.roll(**TERMS, **bound(checked))
    run.end()
    assert rebooted(lab) == ["pve2"]

    new_run().roll(**TERMS, **bound(checked))
    assert sorted(rebooted(lab)) == list(NODES)
    assert lab.cluster().crs.balancing
    done = lab.writes()
    happen(lab, "time-jump 2000000")
    new_run().roll(**TERMS, **bound(checked))
    assert lab.writes() == done


def test_a_stale_plan_is_refused_before_the_balancer_is_paused(lab, new_run):
    option = bound(planned(new_run(), ["pve2", "pve3"]))
    assert "taking pve1 out of service" in refused(lab, new_run(), **option)

    def told(**terms):
        return refused(lab, new_run(), ["pve2", "pve3"], **option, **terms)

    assert "reboot: always, and this run has never" in told(reboot="never")
    assert "vm:300 (old) would be shut down on pve3" in told(remaining_guests="shutdown")
    assert "is for the playbook rolling_maintenance, and this is upgrade" in told(
        playbook="upgrade"
    )
    Path("work.yml").write_text("- ansible.builtin.raw: rm\n")
    happen(lab, "guest-removed 300", "guest-created 300 pve3 name=new", "guest-created 301 pve2")
    happen(lab, "time-jump 1300000")
    message = told()
    assert "The plan's tasks are work.yml (sha256 " in message
    assert "vm:300 is not the guest that the plan names (old)" in message
    assert "Not in the plan: vm:301" in message
    assert "evenkeel_plan_max_age" in message
    lab.event("ca-replaced")
    assert "evenkeel_same_cluster" in told()


def test_a_member_of_a_fleet_keeps_to_its_own_inherited_plan(lab, new_run):
    plans = planned(new_run(), ["pve2"], cluster_label="010")["published"]["evenkeel_plan"]
    option = {"approval": handed_over({"plan": plans, "require_plan": "true"})}
    assert "has no plan for 8" in refused(lab, new_run(), ["pve2"], cluster_label="8", **option)
    assert "taking pve1 and pve3 out" in refused(lab, new_run(), cluster_label="010", **option)
    new_run().roll(["pve2"], **TERMS, cluster_label="010", **option)
    assert rebooted(lab) == ["pve2"]


def test_a_guest_that_appears_during_the_run_stops_it_before_its_node(lab, new_run):
    checked, run = planned(new_run()), new_run()
    run.at["work"] = ["guest-created 301 pve3"]
    with pytest.raises(Failed, match="Not in the plan: vm:301"):
        run.roll(**TERMS, **bound(checked))
    assert rebooted(lab) == ["pve2"]
    assert lab.cluster().guests["vm:301"].node == "pve3"
    assert lab.cluster().crs.balancing


def choose(lab, run, **options):
    members = run.shell(NODES, ["cat /etc/pve/.members"])
    asked = run_module("maintenance_upgrade", lab, step="identify", answers=members, **options)
    answers = run.shell(NODES, asked["commands"])
    return run_module(
        "maintenance_upgrade", lab, step="choose", answers=answers, fails=None, **options
    )


def test_an_upgrade_installs_only_the_packages_of_its_plan(lab, new_run):
    lab.put("/cluster/options", crs="ha=static")
    nothing = choose(lab, new_run(), check=True)
    assert "There is nothing to change." in "\n".join(nothing["progress"])
    assert choose(lab, new_run(), **bound(nothing))["nodes"] == []

    lab.event("version pve3 9.1.4")
    told = refusal(lab, lambda: choose(lab, new_run(), **bound(nothing)))
    assert "taking pve3 out of service" in told
    assert "pve-manager 9.2" in told

    due = choose(lab, new_run(), check=True)
    upgrade = {"playbook": "upgrade", "packages": due["packages"]}
    checked = planned(new_run(), due["nodes"], **upgrade)
    packages = json.loads(Path(checked["plan_file"]).read_text())["packages"]
    version = packages["pve3"]["pve-manager"]
    assert f"pve3: pve-manager {version}" in "\n".join(checked["progress"])
    assert choose(lab, new_run(), **bound(checked))["nodes"] == ["pve3"]

    def publish_a_release():
        world = lab.simulation.world
        world.settings = type(world.settings)(**{**vars(world.settings), "upgrade_to": (9, 3, 1)})

    run = new_run()
    run.at["prepare"] = publish_a_release
    with pytest.raises(Failed, match=f"pve-manager 9.3.1 on pve3. The plan has {version}"):
        run.roll(["pve3"], **TERMS, **upgrade, **bound(checked))
    assert lab.cluster().nodes["pve3"].online
    assert rebooted(lab) == []
    assert "pve-manager 9.3.1" in refusal(lab, lambda: choose(lab, new_run(), **bound(checked)))
