"""Our playbooks and roles under the settings and inventories of somebody else's project."""

import json
import re

import pytest
import yaml

from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import STEP_NAMES
from support.clusters import enrolled, snapshot, vm
from support.collection import ROOT
from support.playbooks import run_playbook

pytestmark = pytest.mark.playbook

GUESTS = [vm(100, "pve1"), vm(101, "pve2")]
BALANCING = {"ha": "dynamic", "ha-auto-rebalance": 1, "ha-auto-rebalance-threshold": 90}
POLICY = {"crs": {"mode": "dynamic", "auto_rebalance": True}, "resources": [{"guests": "all"}]}
STOP = {"evenkeel_rollback": "balancer"}
# What a project sets for its servers. Each fails at once if it reaches a task of ours.
FOR_SERVERS = {
    "ansible_become": True,
    "ansible_become_user": "nobody",
    "ansible_become_exe": "/bin/false",
    "ansible_connection": "ssh",
    "ansible_ssh_executable": "/bin/false",
    "ansible_python_interpreter": "/bin/false",
}
ANSIBLE_CFG = "[privilege_escalation]\nbecome = true\nbecome_user = nobody\nbecome_exe = /bin/false"


@pytest.fixture
def lab(start_lab):
    return start_lab(
        snapshot(GUESTS, resources=enrolled(GUESTS), crs=BALANCING), round_seconds=0.02
    )


def write(path, content):
    path.write_text(json.dumps(content))
    return str(path)


def role(name, **variables):
    return {"ansible.builtin.include_role": {"name": f"evenkeel.pve.{name}"}, "vars": variables}


@pytest.mark.parametrize("where", ["ansible.cfg", "all"])
def test_what_a_project_sets_for_its_servers_stays_away_from_the_controller(lab, tmp_path, where):
    everywhere = FOR_SERVERS if where == "all" else {}
    inventory = write(
        tmp_path / "i.json", {"all": {"hosts": {"localhost": {}}, "vars": everywhere}}
    )
    (tmp_path / "ansible.cfg").write_text(ANSIBLE_CFG if where == "ansible.cfg" else "")
    in_lab = [role("lab", lab_cluster=snapshot(GUESTS)), role("lab", lab_state="stopped")]
    plays = [
        {"import_playbook": "evenkeel.pve.export"},
        {"import_playbook": "evenkeel.pve.rollback"},
        {"hosts": "localhost", "gather_facts": False, "tasks": in_lab if everywhere else []},
    ]
    env = lab.env | {"ANSIBLE_CONFIG": str(tmp_path / "ansible.cfg")}
    run_playbook(write(tmp_path / "site.yml", plays), tmp_path, env, STOP, ["-i", inventory])
    assert not lab.cluster().crs.auto_rebalance


def test_every_module_of_ours_that_a_role_or_playbook_calls_runs_on_the_controller():
    """The test above holds for any task that is written like this."""
    group = yaml.safe_load((ROOT / "meta" / "runtime.yml").read_text())["action_groups"]["api"]
    names = {f"evenkeel.pve.{name}" for name in group}

    def tasks_in(items):
        for item in items:
            keys = {k: item[k] for k in ("delegate_to", "connection") if k in item}
            if item.keys() & names:
                yield item["name"], keys
            for part in ("pre_tasks", "tasks", "block", "rescue", "always"):
                yield from tasks_in(item.get(part, []))

    paths = [*ROOT.glob("playbooks/*.yml"), *ROOT.glob("roles/*/tasks/*.yml")]
    tasks = [task for path in paths for task in tasks_in(yaml.safe_load(path.read_text()))]
    local = {"delegate_to": "localhost", "connection": "local"}
    assert len(tasks) > len(names)
    assert [name for name, keys in tasks if keys != local] == []


@pytest.mark.parametrize(
    ("groups", "limit", "works"),
    [
        ({}, "pve1", False),
        ({"evenkeel_nodes": ["pve1"]}, "pve1", False),
        ({"evenkeel_nodes": ["pve1"]}, "@hosts.txt", True),
        ({"evenkeel_nodes": ["pve1"], "evenkeel_clusters": ["east"]}, "pve1", False),
    ],
)
def test_an_emergency_stop_with_a_limit_stops_or_fails(lab, tmp_path, groups, limit, works):
    inventory = {name: {"hosts": dict.fromkeys(hosts)} for name, hosts in groups.items()}
    (tmp_path / "hosts.txt").write_text("pve1\nlocalhost\n")
    arguments = ["-i", write(tmp_path / "i.json", inventory or {"all": {}}), "--limit", limit]
    output = run_playbook("evenkeel.pve.rollback", tmp_path, lab.env, STOP, arguments, not works)
    assert lab.cluster().crs.auto_rebalance != works
    assert works or "Nothing was done" in output


def test_every_play_chooses_its_hosts_in_the_way_that_a_limit_cannot_empty():
    paths = [*ROOT.glob("playbooks/*.yml"), *ROOT.glob("awx/project/*.yml")]
    plays = [play for path in paths for play in yaml.safe_load(path.read_text()) if "hosts" in play]
    assert len(plays) > 10
    assert [play["name"] for play in plays if "evenkeel.pve.hosts" not in play["hosts"]] == []


def test_the_audit_role_reads_each_cluster_once_for_all_its_hosts(lab, start_lab, tmp_path):
    other = start_lab(snapshot(GUESTS, name="other"))
    hosts = {f"a{n}": {"api": lab.options} for n in range(3)}
    hosts |= {f"b{n}": {"api": other.options} for n in range(2)}
    for host in (hosts["a2"], hosts["b1"]):  # the same cluster at another address
        host["api"] = {**host["api"], "api_host": [host["api"]["api_host"]] * 2}
    play = {
        "hosts": "all",
        "gather_facts": False,
        "module_defaults": {"group/evenkeel.pve.api": "{{ api }}"},
        "tasks": [
            role("audit"),
            {"debug": {"msg": "{{ inventory_hostname }}={{ audit_result.report }}"}},
        ],
    }
    arguments = ["-i", write(tmp_path / "i.json", {"all": {"hosts": hosts}})]
    output = run_playbook(write(tmp_path / "site.yml", [play]), tmp_path, {}, {}, arguments)
    assert output.count("Checking it, and forecasting") == 2
    reports = dict(re.findall(r'"(\w\d)=\S*/(\S+)/report.html', output))
    assert reports.keys() == hosts.keys()
    assert {host for host, folder in reports.items() if folder == "other"} == {"b0", "b1"}


def test_tags_choose_the_steps_of_a_rollout(start_lab, tmp_path):
    lab = start_lab(snapshot(GUESTS), round_seconds=0.02)
    variables = {"evenkeel_policy": POLICY, "evenkeel_tune": "auto"}

    def rollout(*arguments):
        return run_playbook("evenkeel.pve.rollout", tmp_path, lab.env, variables, arguments)

    names = [f"rollout_{name.replace(' ', '_')}" for name in STEP_NAMES.values()]
    listed = re.findall(r"Step (\d).*TAGS: \[(.*)\]", rollout("--list-tasks"))
    assert listed == [(str(number), name) for number, name in enumerate(names, 1)]
    assert "Step 8, drills" in rollout("--check", "--skip-tags", "rollout_pilot")
    assert "Waits for step" in rollout("--tags", "rollout_drills")
    assert not lab.writes()
    rollout("--tags", ",".join(names[:3]))
    cluster = lab.cluster()
    assert (len(cluster.resources), cluster.crs.stored) == (2, {})
