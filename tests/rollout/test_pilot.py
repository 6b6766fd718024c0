"""The default pilot, and what is said of any pilot before it starts."""

import re

import pytest
import yaml

from support.clusters import GIB, snapshot, stopped, vm
from support.direct_lab import DirectLab
from support.rollouts import moved_by_balancer, roll

ENROL = {"resources": [{"guests": "all"}]}
APART = {"name": "apart", "type": "resource-affinity", "affinity": "negative"}
POLICY = {**ENROL, "rules": [{**APART, "resources": ["left", "right"]}]}
SMALL = {f"vm:{vmid}" for vmid in range(110, 114)}


class BusyLab(DirectLab):
    """A round passes whenever somebody looks at HA, so that every wait ends."""

    def exchange(self, request, node):
        if request.path.endswith("manager_status"):
            self.simulation.run_rounds(1)
        return super().exchange(request, node)


def lopsided():
    """The smallest guests are redundant. Each small one gains 2 or 3 %, and a large one 25 %."""
    tiny = {"maxmem": GIB, "mem": GIB, "cpu": 0.1}
    large = {"maxcpu": 4, "maxmem": 8 * GIB, "mem": 7 * GIB, "cpu": 0.5}
    return snapshot(
        [
            vm(100, "pve1", name="dc1", **tiny),
            stopped(vm(101, "pve2", name="dc2", **tiny)),
            vm(102, "pve1", name="left", **tiny),
            vm(103, "pve2", name="right", **tiny),
            *(vm(vmid, "pve1", maxmem=2 * GIB, mem=GIB, cpu=0.1) for vmid in range(110, 114)),
            *(vm(vmid, "pve1", **large) for vmid in range(120, 125)),
        ]
    )


def free(lab):
    return {sid for sid, resource in lab.cluster().resources.items() if not resource.pinned}


def said(result):
    return "\n".join(result["progress"])


def test_the_pilot_is_announced_moves_as_expected_and_gives_its_margin_back(tmp_path):
    with BusyLab(lopsided()) as lab:
        first = said(roll(lab, tmp_path, POLICY, steps="1-2", tune=True))
        [line] = re.findall(r"The pilot is a guess.* policy: (.*)", first)
        pilot = {f"vm:{vmid}" for vmid in yaml.safe_load(line)["rollout"]["pilot"]}
        assert pilot <= SMALL
        assert len(pilot) == 12 // 5
        assert "The pilot runs with a margin of" in first
        expected = set(re.findall(r"(vm:\d+)[^,:]*? from pve1", first))

        assert line in said(roll(lab, tmp_path, POLICY, steps="1-4", tune=True))
        roll(lab, tmp_path, POLICY, tune=True, wait=False)
        lowered = lab.cluster().crs.margin
        assert free(lab) == pilot
        lab.rounds(8650)
        assert moved_by_balancer(lab) == expected == pilot

        roll(lab, tmp_path, POLICY, tune=True, wait=False)
        assert len(free(lab)) > len(pilot)
        assert lab.cluster().crs.margin > lowered


def test_a_margin_that_the_policy_sets_stays_and_no_move_is_expected(tmp_path):
    with BusyLab(lopsided()) as lab:
        result = roll(lab, tmp_path, {**POLICY, "crs": {"margin": 15}}, tune=True, wait=False)
        assert "no move is expected" in said(result)
        assert (lab.cluster().crs.margin, free(lab)) == (15, {"vm:110"})


def test_a_margin_that_the_policy_gains_after_step_4_stays_too(tmp_path):
    with BusyLab(lopsided()) as lab:
        assert "expect moves" in said(roll(lab, tmp_path, POLICY, steps="1-4", tune=True))
        result = roll(lab, tmp_path, {**POLICY, "crs": {"margin": 15}}, tune=True, wait=False)
        assert "no move is expected" in said(result)
        assert (lab.cluster().crs.margin, free(lab)) == (15, {"vm:110"})


def test_the_policys_pilot_replaces_the_guess_of_step_2(tmp_path):
    with BusyLab(lopsided()) as lab:
        roll(lab, tmp_path, POLICY, steps="1-4", tune=True)
        named = {**POLICY, "rollout": {"pilot": [120]}}
        told = said(roll(lab, tmp_path, named, tune=True, wait=False))
        assert free(lab) == {"vm:120"}
        assert re.search(r"like these: vm:120\b.* from pve1", told)
        assert "guess" not in told
        assert "runs with a margin" not in told


@pytest.mark.parametrize(
    ("guests", "pilot", "words"),
    [
        ([vm(100, "pve1"), vm(101, "pve1", maxmem=GIB, mem=GIB // 2)], {"vm:101"}, "is a guess"),
        ([vm(100, "pve1", name="dns-a"), vm(101, "pve2", name="dns-b")], set(), "is empty"),
    ],
)
def test_without_history_or_state_step_5_chooses_by_the_present_load(
    tmp_path, guests, pilot, words
):
    with BusyLab(snapshot(guests)) as lab:
        roll(lab, tmp_path / "lost", ENROL, steps="1-4")
        assert words in said(roll(lab, tmp_path, ENROL, wait=False))
        assert free(lab) == pilot


def test_an_observation_no_longer_than_the_hold_expects_no_move_until_it_is_raised(tmp_path):
    policy = {**POLICY, "crs": {"hold_duration": 360}}
    with BusyLab(lopsided()) as lab:
        short = {**policy, "rollout": {"observe": "1h"}}
        told = said(roll(lab, tmp_path, short, steps="1-4", tune=True))
        assert "no move is expected" in told
        assert "raise rollout.pilot_observe" in told

        raised = {**policy, "rollout": {"observe": "1h", "pilot_observe": "3h"}}
        assert "expect moves like these" in said(roll(lab, tmp_path, raised, tune=True, wait=False))
        lab.rounds(3 * 360)
        assert moved_by_balancer(lab) == free(lab)

        roll(lab, tmp_path, raised, tune=True, wait=False)
        lab.rounds(370)
        assert roll(lab, tmp_path, raised, tune=True, wait=False)["rollout"]["finished"]


def test_a_guessed_guest_that_gets_a_rival_before_step_5_leaves_the_pilot(tmp_path):
    guests = [vm(100 + n, f"pve{n + 1}", maxmem=(n + 1) * GIB, mem=GIB) for n in range(3)]
    with BusyLab(snapshot(guests)) as lab:
        assert "{pilot: [100]}" in said(roll(lab, tmp_path, ENROL, steps="1-4"))
        rule = {"rule": "late", "type": APART["type"], "affinity": "negative"}
        lab.post("/cluster/ha/rules", **rule, resources="vm:100,vm:102")
        roll(lab, tmp_path, ENROL, wait=False)
        assert free(lab) == {"vm:101"}


def test_other_signs_of_a_pair_keep_a_guest_out_of_the_guess(tmp_path):
    names = ["dns", "dns2", "pg-primary", "pg-replica1", "east", "west", "up", "down", "wiki"]
    guests = [
        vm(100 + n, f"pve{n % 3 + 1}", name=name, maxmem=(1 + n // 8) * GIB, mem=GIB)
        for n, name in enumerate(names)
    ]
    policy = {
        **ENROL,
        "rules": [{**APART, "resources": ["east", "west"], "disable": True}],
        "spread": [{"name": "ends", "guests": ["up", "down"], "across": "nodes"}],
    }
    with BusyLab(snapshot(guests)) as lab:
        assert "{pilot: [108]}" in said(roll(lab, tmp_path, policy, steps="1-2"))


@pytest.mark.parametrize(
    "pair", [("db-master", "db-slave"), ("fw-active", "fw-passive"), ("sql01a", "sql01b")]
)
def test_neither_of_a_pair_is_guessed(tmp_path, pair):
    guests = [
        vm(100 + n, f"pve{n + 1}", name=name, maxmem=(1 + n) * GIB, mem=GIB)
        for n, name in enumerate([*pair, "wiki"])
    ]
    with BusyLab(snapshot(guests)) as lab:
        assert "{pilot: [102]}" in said(roll(lab, tmp_path, ENROL, steps="1-2"))
