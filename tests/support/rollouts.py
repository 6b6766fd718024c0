"""A small cluster with one guest of each awkward kind, and a witness that reads the lab's log."""

import re
import tempfile
from urllib.parse import unquote

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.module.environment import (
    MEMORY_VARIABLE,
)
from support.clusters import GIB, ct, snapshot, stopped, vm
from support.modules import run_module

PILOT = {"vm:101", "vm:102", "vm:103"}
NEVER_MOVED = {"vm:110", "vm:111", "vm:112", "ct:120", "vm:121"}
MOVABLE = PILOT | {"vm:104", "vm:105", "vm:106", "vm:107", "vm:130"}

POLICY = {
    "crs": {"auto_rebalance": True, "threshold": 15, "margin": 5, "hold_duration": 2},
    "resources": [{"guests": ["tag:ha"]}, {"guests": ["db"], "auto_rebalance": False}],
    "rules": [
        {
            "name": "app",
            "type": "resource-affinity",
            "affinity": "positive",
            "resources": ["app", "app-cache"],
        },
        {
            "name": "web-apart",
            "type": "resource-affinity",
            "affinity": "negative",
            "resources": ["web-a", "web-b"],
        },
    ],
    "rollout": {"pilot": ["tag:pilot"], "observe": "5m"},
}


def cluster(**keys):
    busy = {"cpu": 0.6, "mem": 3 * GIB}
    guests = [
        *(vm(vmid, "pve1", name=f"p{vmid}", tags="ha;pilot", **busy) for vmid in (101, 102, 103)),
        vm(104, "pve1", name="web-a", tags="ha", **busy),
        vm(105, "pve1", name="web-b", tags="ha", **busy),
        vm(106, "pve1", name="mail", tags="ha", **busy),
        vm(107, "pve1", name="git", tags="ha", **busy),
        vm(110, "pve1", name="db", tags="ha", **busy),
        vm(111, "pve1", name="gpu", tags="ha;pilot", config={"hostpci0": "0000:01:00.0"}),
        vm(112, "pve1", name="local", tags="ha", config={"scsi0": "local-lvm:vm-112-disk-0"}),
        ct(120, "pve1", name="app-cache", tags="ha"),
        vm(121, "pve1", name="app", tags="ha;pilot"),
        stopped(vm(130, "pve2", name="spare", tags="ha")),
        vm(140, "pve3", name="outsider"),
    ]
    return snapshot(guests, **keys)


def used_cluster():
    """HA is in use, with the balancer on for everybody and nothing to do at its threshold."""
    return cluster(
        crs={"ha": "dynamic", "ha-auto-rebalance": 1, "ha-auto-rebalance-threshold": 99},
        resources=[
            {"sid": "vm:104", "state": "started", "comment": "mine", "auto-rebalance": 1},
            {"sid": "vm:106", "max_restart": 3},
            {"sid": "vm:110", "state": "started"},
            {"sid": "ct:120", "state": "started"},
        ],
        rules=[{"rule": "near", "type": "node-affinity", "resources": "vm:110", "nodes": "pve1"}],
    )


def take_steps(call, *, check=False, upgrade=None, only=range(1, 9), **options):
    """roles/rollout, without the upgrade and the live drills. `only` is what tags leave of it.

    `call` runs a module. The result is the last task's, with what all of them said and saved.
    """
    if check:
        return call("rollout_step", check=True, upgrade=upgrade, **options)
    run = {"changed": False, "progress": [], "warnings": [], "published": {}}
    for step in only:
        own = {"upgrade": upgrade} if step == 1 else {}
        task = call("rollout_step", step=step, **own, **options)
        run |= task | {
            "changed": run["changed"] or task["changed"],
            "progress": run["progress"] + task.get("progress", []),
            "warnings": run["warnings"] + task.get("warnings", []),
            "published": run["published"] | task.get("published", {}),
        }
        if task.get("failed") or task["upgrade_due"]:
            break
    return run


def run_rollout(lab, *, fails=False, env=None, **options):
    """One ansible-playbook, whose tasks share a memory."""
    with tempfile.TemporaryDirectory() as memory:
        environment = {MEMORY_VARIABLE: memory, **(env or {})}
        result = take_steps(
            lambda name, **params: run_module(name, lab, fails=None, env=environment, **params),
            **options,
        )
    assert fails in (None, bool(result.get("failed"))), result
    return result


def roll(lab, directory, policy=POLICY, **params):
    options = {"wait": True, "tune": False, "timeout": 300, **params}
    return run_rollout(lab, policy=policy, output_dir=directory, **options)


def roll_back(lab, directory, **params):
    return run_module("rollout_rollback", lab, output_dir=directory, **params)


def configuration(lab):
    now = lab.cluster()
    return now.crs, now.resources, now.rules


def power_states(lab):
    return {sid: guest.status for sid, guest in lab.cluster().guests.items()}


def power_tasks(lab):
    """A live migration starts a process on its target, but never stops a guest."""
    kinds = ("qmstop", "qmshutdown", "vzstop", "vzshutdown", "vzstart")
    return [task for task in lab.tasks() if task["type"] in kinds]


def moved_by_balancer(lab):
    return set(re.findall(r"auto rebalance - \w+ (\w+:\d+)", "\n".join(lab.journal())))


def exposure(lab, start):
    """After each accepted write, whom the balancer could move. It reads the request log alone."""
    on = bool(start["crs"].get("ha-auto-rebalance"))
    free = {row["sid"]: row.get("auto-rebalance", 1) == 1 for row in start["resources"]}
    for write in lab.changes():
        path, params = unquote(write["path"]), write["params"]
        if write["status"] != 200:
            continue
        if path.endswith("/cluster/options") and "crs" in (*params, params.get("delete")):
            on = "ha-auto-rebalance=1" in params.get("crs", "").split(",")
        elif "/ha/resources" in path:
            sid = params.get("sid") or path.rpartition("/")[2]
            if write["method"] == "DELETE":
                del free[sid]
            elif write["method"] == "POST" or "auto-rebalance" in str(params):
                free[sid] = str(params.get("auto-rebalance", 1)) == "1"
        yield {sid for sid in free if on and free[sid]}
