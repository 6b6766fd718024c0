"""Real ansible-playbook runs: what Ansible itself does on a failure, a lost host or a signal."""

import os
import signal
import subprocess

import pytest
import yaml

from support.clusters import vm
from support.maintenance import (
    assert_no_reboot_did_harm,
    assert_nothing_is_left,
    placement,
    seen,
    small_cluster,
)
from support.playbooks import playbook_command, playbook_environment, run_playbook
from support.summaries import summary_in

pytestmark = pytest.mark.playbook
slow = pytest.mark.slow

WORK = {"ansible.builtin.raw": "echo working on {{ rolling_maintenance_node | default('all') }}"}
FAIL_ON_PVE2 = {"ansible.builtin.raw": "false", "when": "inventory_hostname == 'pve2'"}
HOLD = {"name": "Hold still", "ansible.builtin.pause": {"seconds": 600}}
NODES_AND_LOCALHOST = "evenkeel_nodes,localhost"


class Site:
    def __init__(self, lab, directory):
        self.lab, self.directory = lab, directory

    def write(self, role, hosts, tasks, keywords=None, **variables):
        variables |= {f"{role}_tasks": "node.yml"}  # the name of one of the role's own files
        if role == "maintenance_window":
            variables |= {"maintenance_window_resource_mode": "freeze"}
        roles = [{"role": f"evenkeel.pve.{role}", **variables}]
        play = {"hosts": hosts, "gather_facts": False, **(keywords or {}), "roles": roles}
        (self.directory / "site.yml").write_text(yaml.safe_dump([play]))
        text = tasks if isinstance(tasks, str) else yaml.safe_dump(tasks)
        (self.directory / "inner.yml").write_text(text)
        (self.directory / "node.yml").write_text("- ansible.builtin.import_tasks: inner.yml")

    def run(self, playbook="site.yml", *arguments, fails=False, **variables):
        arguments = ["-i", str(self.lab.inventory), *arguments]
        return run_playbook(playbook, self.directory, self.lab.env, variables, arguments, fails)

    def interrupt(self, number):
        """Signal the run once it has reached the task HOLD."""
        # A shell's background job ignores SIGINT, and would pass that on to the run.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with subprocess.Popen(
            playbook_command("site.yml", arguments=["-i", str(self.lab.inventory)]),
            cwd=self.directory,
            env=playbook_environment({**self.lab.env, "PYTHONUNBUFFERED": "1"}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as run:
            assert any("Hold still" in line for line in run.stdout)
            os.killpg(run.pid, number)
            assert run.wait() != 0

    def ran(self, text):
        return [row["node"] for row in self.lab.commands() if text in row["command"]]


@pytest.fixture
def site(start_lab, tmp_path):
    def start(**keys):
        return Site(start_lab(small_cluster(**keys), round_seconds=0.1), tmp_path)

    return start


def test_a_window_is_closed_after_a_failing_task_but_not_before_the_others_are_done(site):
    here = site()
    here.write(
        "maintenance_window", "evenkeel_nodes", [FAIL_ON_PVE2, {"ansible.builtin.ping": {}}, WORK]
    )
    assert "The cluster was unprotected for" in here.run(fails=True)
    assert sorted(here.ran("working")) == ["pve1", "pve3"]
    [arming] = [write for write in here.lab.writes() if write["path"].endswith("/arm-ha")]
    assert max(row["time"] for row in here.lab.commands()) < arming["time"]
    assert_nothing_is_left(here.lab)


def test_a_window_among_the_tasks_of_a_window_leaves_the_closing_to_the_outer_one(site):
    here = site()
    (here.directory / "work.yml").write_text(yaml.safe_dump([{**WORK, "delegate_to": "pve1"}]))
    inner = {
        "ansible.builtin.include_role": {"name": "evenkeel.pve.maintenance_window"},
        "vars": {"maintenance_window_tasks": "work.yml"},
    }
    (here.directory / "outer.yml").write_text(
        yaml.safe_dump([inner, {**WORK, "delegate_to": "pve2"}])
    )
    variables = {
        "maintenance_window_tasks": "outer.yml",
        "maintenance_window_resource_mode": "freeze",
    }
    play = {"hosts": "localhost", "gather_facts": False, "vars": variables}
    play["roles"] = ["evenkeel.pve.maintenance_window"]
    (here.directory / "site.yml").write_text(yaml.safe_dump([play]))
    here.run()
    assert here.ran("working") == ["pve1", "pve2"]
    [arming] = [write for write in here.lab.writes() if write["path"].endswith("/arm-ha")]
    assert max(row["time"] for row in here.lab.commands()) < arming["time"]
    assert_nothing_is_left(here.lab)


def test_rolling_work_from_localhost_reaches_the_node(site):
    here = site()
    here.write("rolling_maintenance", "localhost", [WORK], rolling_maintenance_reboot="true")
    here.run("site.yml", "--limit", "localhost,pve2")
    assert here.ran("working on pve2") == [row["node"] for row in here.lab.reboots()] == ["pve2"]
    assert_no_reboot_did_harm(here.lab)
    assert_nothing_is_left(here.lab)


def test_check_mode_prints_the_plan_and_runs_no_task(site):
    here = site()
    (here.directory / "work.yml").write_text(yaml.safe_dump([{**WORK, "check_mode": False}]))
    output = here.run(
        "evenkeel.pve.rolling_maintenance", "--check", rolling_maintenance_tasks="work.yml"
    )
    assert "Order: pve2, pve3, pve1 (HA master)" in output
    assert "vm:101 (guest101) to pve1" in output
    assert "Would work on pve2, pve3 and pve1, in that order." in summary_in(output)
    assert (here.lab.writes(), here.ran("working")) == ([], [])


@slow
@pytest.mark.parametrize(
    ("tasks", "arguments", "cause"),
    [
        ("- a: [", (), "cannot read the tasks"),
        ([{"block": [{"no.such.module": {}}]}], (), "no.such.module"),
        ([{"ansible.builtin.meta": "end_play"}], (), "would end the run as a success"),
        ([WORK], ("--limit", "localhost"), "only localhost is left"),
    ],
)
def test_what_would_skip_the_closing_is_refused_first(site, tasks, arguments, cause):
    here = site()
    here.write("maintenance_window", NODES_AND_LOCALHOST, tasks)
    assert cause in here.run("site.yml", "-i", "localhost,", *arguments, fails=True)
    assert here.lab.writes() == []


@slow
def test_a_window_is_closed_when_every_node_becomes_unreachable(site):
    here = site()
    for node in ("pve1", "pve2", "pve3"):
        here.lab.event(f"when disarm-ha then ssh-down {node}")
    (here.directory / "work.yml").write_text(yaml.safe_dump([WORK]))
    variables = {"maintenance_window_resource_mode": "ignore", "maintenance_window_timeout": ""}
    output = here.run(
        "evenkeel.pve.maintenance_window",
        fails=True,
        maintenance_window_tasks="work.yml",
        **variables,
    )
    assert "The cluster was unprotected for" in output
    assert_nothing_is_left(here.lab)


@slow
def test_a_play_that_ignores_errors_does_not_work_on_a_node_that_is_not_empty(site):
    here = site()
    here.lab.event("migrate-fails 101")
    here.write("rolling_maintenance", "evenkeel_nodes", [WORK], {"ignore_errors": True})
    assert "failed to leave pve2" in here.run(fails=True)
    assert here.ran("working") == []
    assert_nothing_is_left(here.lab)


@slow
def test_disarm_outlasts_recover_and_arm_ends_it(site):
    here = site()
    output = here.run("evenkeel.pve.disarm", maintenance_window_resource_mode="freeze")
    assert "then run `ansible-playbook evenkeel.pve.arm`" in summary_in(output)
    assert "somebody may still be working" in " ".join(here.run("evenkeel.pve.recover").split())
    assert seen(here.lab).manager.disarmed
    assert "HA is armed again after" in summary_in(here.run("evenkeel.pve.arm"))
    assert_nothing_is_left(here.lab)


@slow
@pytest.mark.parametrize(
    ("playbook", "hosts", "event"),
    [
        ("site.yml", "evenkeel_nodes", "command-fails working"),
        ("site.yml", "localhost", "command-fails working"),
        ("evenkeel.pve.rolling_maintenance", None, "when enable pve2 then ssh-down pve2"),
    ],
)
def test_rolling_work_stops_at_the_first_failure(site, playbook, hosts, event):
    here = site()
    here.lab.event(event)
    here.write("rolling_maintenance", hosts, [WORK])
    terms = {"rolling_maintenance_tasks": "node.yml", "rolling_maintenance_reboot": "always"}
    assert "The run stopped at pve2" in here.run(playbook, fails=True, **terms)
    assert here.ran("node-maintenance") == ["pve2"]
    assert here.lab.reboots() == []
    assert seen(here.lab).crs.auto_rebalance


@slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("role", ["maintenance_window", "rolling_maintenance"])
def test_recover_after_a_signal(site, role, number):
    here = site(outside_ha=[vm(200, "pve2")], lab={"ceph": "healthy"})
    before = placement(here.lab)
    choice = {f"{role}_remaining_guests": "shutdown"} if role == "rolling_maintenance" else {}
    here.write(role, "localhost", [HOLD], **choice)
    here.interrupt(number)
    assert seen(here.lab).notes.entries
    here.run("evenkeel.pve.recover")
    assert placement(here.lab) == before
    assert_nothing_is_left(here.lab)


@slow
def test_each_cluster_of_a_fleet_keeps_its_own_order(site):
    east, west = site(), site()
    for event in ("node-down pve1", "after 15 node-up pve1"):  # makes pve2 its master
        west.lab.event(event)
    west.lab.rounds(25)
    inventory = {"evenkeel_clusters": {"hosts": {}}}
    for name, lab in {"east": east.lab, "west": west.lab}.items():
        own = {"evenkeel_api": lab.options, "evenkeel_nodes": f"{name}_nodes"}
        inventory["evenkeel_clusters"]["hosts"][name] = own
        inventory[f"{name}_nodes"] = {
            "hosts": {f"{name}{n}": {"evenkeel_node_name": f"pve{n}"} for n in (1, 2)},
            "vars": {
                "ansible_connection": "evenkeel.pve.lab",
                "evenkeel_lab_dir": str(lab.directory),
            },
        }
    (east.directory / "fleet.yml").write_text(yaml.safe_dump(inventory))
    run_playbook("evenkeel.pve.rolling_maintenance", east.directory, arguments=["-i", "fleet.yml"])
    assert east.ran("maintenance enable") == ["pve2", "pve1"]
    assert west.ran("maintenance enable") == ["pve1", "pve2"]


@slow
def test_upgrade_takes_only_the_nodes_that_need_it(site):
    here = site(crs={"ha": "static"})
    for node in ("pve1", "pve3"):
        here.lab.event(f"version {node} 9.1.4")
    # The session breaks during the upgrade, and again while the run waits for its end.
    here.lab.event("ssh-drops pve3", "upgrade-hangs pve3")
    here.lab.event("when pve3: systemctl show then ssh-down pve3")
    here.lab.event("when pve3: systemctl show then after 2 upgrade-works pve3")
    here.lab.event("when pve3: systemctl show then after 200 ssh-up pve3")
    output = here.run("evenkeel.pve.upgrade")
    assert "pve2: up to date" in output
    assert "service: pve3 and pve1.\nRebooted: pve3 and pve1.\nThey run 9.2" in summary_in(output)
    assert [row["node"] for row in here.lab.reboots()] == ["pve3", "pve1"]
    assert all(node.version >= (9, 2) for node in here.lab.cluster().nodes.values())
    assert_no_reboot_did_harm(here.lab)
    assert_nothing_is_left(here.lab, crs={"ha": "static"})
    assert "changed=0" in here.run("evenkeel.pve.upgrade")


@slow
def test_upgrade_touches_no_host_that_cannot_prove_who_it_is(site):
    here = site()
    here.lab.event("command-fails .members")
    assert "not a running Proxmox VE node" in here.run("evenkeel.pve.upgrade", fails=True)
    assert here.ran("apt-get") == []
