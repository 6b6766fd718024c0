"""Maintenance in this process: the roles' steps, on a clock that moves only when they wait."""

import subprocess
import sys
import tempfile

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.module import run_id as runs
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.module.environment import (
    MEMORY_VARIABLE,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read.cluster import (
    read_cluster,
)
from support.clusters import enrolled, snapshot, vm
from support.modules import open_session, run_module

NODES = ("pve1", "pve2", "pve3")
BALANCING = {"ha": "static", "ha-auto-rebalance": 1, "ha-auto-rebalance-threshold": 90}
TIMEOUT = 200  # twenty rounds


def small_cluster(guests=(), outside_ha=(), **keys):
    """One HA guest on each node, and the balancer on. pve1 is the master."""
    managed = [vm(100, "pve1"), vm(101, "pve2"), vm(102, "pve3"), *guests]
    defaults = {"resources": enrolled(managed), "crs": BALANCING, "name": "demo"}
    return snapshot([*managed, *outside_ha], **{**defaults, **keys})


def pin(sid, node):
    return {"rule": "pin", "type": "node-affinity", "resources": sid, "nodes": node, "strict": 1}


def seen(lab):
    session = open_session(lab)
    try:
        return read_cluster(session)
    finally:
        session.close()


def placement(lab):
    return {sid: (guest.node, guest.status) for sid, guest in lab.cluster().guests.items()}


def assert_no_reboot_did_harm(lab):
    for reboot in lab.reboots():
        if reboot["cause"] == "reboot":
            assert (reboot["running"], reboot["also_down"]) == ([], []), reboot


def assert_nothing_is_left(lab, crs=BALANCING):
    cluster = seen(lab)
    assert not cluster.manager.disarmed
    assert cluster.crs.stored == {key: str(value) for key, value in crs.items()}
    assert {node.status for node in cluster.nodes.values()} == {"online"}
    assert cluster.notes.entries == {}
    assert "noout" not in lab.record()["ceph_flags"]


class LabClock:
    """Stands in for `time` in the waits: each pause is at least `stride` HA rounds."""

    def __init__(self):
        self.now, self.lab, self.stride = 0.0, None, 1

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        rounds = max(self.stride, round(seconds / 10))
        self.now += 10 * rounds
        self.lab.rounds(rounds)


class Failed(Exception):
    """A task failed."""


class Killed(BaseException):
    """Nothing of the run goes on, not even `always`."""


class Run:
    """One ansible-playbook, with a process of its own for `recover` to look at."""

    def __init__(self, lab, **options):
        self.lab, self.options = lab, {"api_retry_timeout": 0, **options}
        self.said, self.warned, self.at = [], [], {}
        self._process = subprocess.Popen([sys.executable, "-Sc", "input()"], stdin=subprocess.PIPE)
        self.id = runs.run_of(self._process.pid)
        self._memory = tempfile.TemporaryDirectory()

    def end(self):
        self._process.kill()
        self._process.communicate()
        self._memory.cleanup()

    def module(self, name, **params):
        environment = {runs.RUN_VARIABLE: self.id, MEMORY_VARIABLE: self._memory.name}
        result = run_module(name, self.lab, fails=None, env=environment, **self.options, **params)
        self.said += result["progress"]
        self.warned += result["warnings"]
        assert "exception" not in result or "Unexpected" not in result["msg"], result
        if result.get("failed"):
            raise Failed(result["msg"])
        return result

    def shell(self, nodes, commands, stop=False):
        """What tasks/shell.yml registers."""
        results = []
        for node in nodes:
            for command in commands:
                item = [{"node": node, "host": node}, command]
                reply = self.lab.request(
                    "POST", "/lab/shell", data={"node": node, "command": command}
                )
                answer = reply.json()["data"] if reply.ok else {"unreachable": True}
                results.append({"item": item, **answer})
                if stop and results[-1].get("rc") != 0:
                    return results
        return results

    def window(self, resource_mode="freeze", **params):
        """roles/maintenance_window"""
        self._phase("open")
        opening = self._window("open", resource_mode=resource_mode, **params)
        try:
            self._phase("work")
        finally:
            if opening["claimed"] and not isinstance(sys.exception(), Killed):
                self._phase("close")
                self.closing = self._window("closed", **params)

    def roll(self, nodes=NODES, check=False, **terms):
        """roles/rolling_maintenance"""
        members = self.shell(nodes, ["cat /etc/pve/.members"])
        self.plan = self._step("begin", answers=members, check=check, **terms)
        self.returned = {}
        try:
            for node in () if check else self.plan["order"]:
                self._node(node, terms)
        finally:
            if not (check or isinstance(sys.exception(), Killed)):
                self._phase("finish")
                self._undo(self._step("finish"))

    def recover(self, **params):
        """playbooks/recover.yml"""
        result = self.module("maintenance_recover", timeout=2 * TIMEOUT, **params)
        self.returned = {}
        self._undo(result)
        return result

    def _node(self, node, terms):
        self._phase("prepare")
        prepared = self._step("prepare", node=node, **terms)
        self._phase("enable")
        answers = self.shell([node], prepared["commands"], stop=True)
        self._phase("drain")
        drained = self._step("drain", answers=answers, receipt=prepared["receipt"], **terms)
        self._phase("work")
        answers = self.shell([node], drained["checks"])
        self._phase("verify")
        verified = self._step("verify", answers=answers, receipt=drained["receipt"], **terms)
        self._phase("disable")
        self._undo({"node": node, **verified})

    def _undo(self, result):
        if result["node"]:
            answers = self.shell([result["node"]], result["commands"], stop=True)
            self._phase("return")
            self.returned[result["node"]] = self._step("return", answers=answers)

    def _step(self, step, **params):
        return self.module("maintenance_node", step=step, timeout=TIMEOUT, **params)

    def _window(self, state, **params):
        return self.module("maintenance_window", state=state, timeout=TIMEOUT, **params)

    def _phase(self, name):
        """Once, what the test put in `at`: lab events, an exception or a function."""
        happening = self.at.pop(name, ())
        if isinstance(happening, type):
            raise happening(name)
        if callable(happening):
            happening()
            return
        for event in happening:
            self.lab.event(event)
