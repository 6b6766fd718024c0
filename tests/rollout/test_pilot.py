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
