"""The guest list lags. Each case of a wrong write has a twin in which the same write is right."""

import pytest

from support.clusters import ct, enrolled, snapshot, stopped, vm
from support.direct_lab import DirectLab
from support.modules import run_module

ALL = {"resources": [{"guests": "all"}]}
WEB = [vm(100 + n, f"pve{n + 1}", name=f"web-{n}") for n in range(3)]
SPARE = stopped(vm(105, "pve3", name="spare"))
DOWN_CT = stopped(ct(105, "pve3", name="spare"))
AFTER_FIRST_WRITE = "when POST /cluster/ha/resources then"


def declare(lab, policy=ALL, module="ha_policy", **params):
    return run_module(module, lab, policy=policy, api_retry_timeout=0, **params)


def states(lab):
    return {sid: resource.requested for sid, resource in lab.cluster().resources.items()}


def power_tasks(lab):
    return [task["type"] for task in lab.tasks() if task["type"][2:] in ("start", "shutdown")]


@pytest.mark.parametrize(
    ("guest", "events", "state"),
    [
        (SPARE, [], "stopped"),
        (DOWN_CT, [], "stopped"),
        (SPARE, ["guest-started 105"], "started"),
        (SPARE, [f"{AFTER_FIRST_WRITE} guest-started 105"], "started"),
        (vm(105, "pve3"), ["guest-stopped 105"], "stopped"),
        (ct(105, "pve3"), [f"{AFTER_FIRST_WRITE} guest-stopped 105"], "stopped"),
        (SPARE, [f"{AFTER_FIRST_WRITE} guest-moved 105 pve1"], "stopped"),
        (SPARE, ["backup-starts 105"], "stopped"),
        (vm(105, "pve3"), ["backup-starts 105"], "started"),
        (vm(105, "pve3", status="prelaunch"), [], "started"),
        (vm(105, "pve3"), ["guest-paused 105 io-error"], "started"),
        (DOWN_CT, ["guest-started 105", "guest-locked 105 backup"], "started"),
        (None, ["guest-created 105 pve3"], "started"),
        (None, ["guest-created 105 pve3 status=stopped"], "stopped"),
        (None, ["guest-created 105 pve3 status=stopped template=1"], None),
    ],
)
def test_a_guest_is_enrolled_as_it_is_at_its_own_write(guest, events, state):
    with DirectLab(snapshot([*WEB, *filter(None, [guest])])) as lab:
        lab.event(*events)
        declare(lab)
        assert [one for sid, one in states(lab).items() if "105" in sid] == [state] * bool(state)
        by_people = power_tasks(lab)
        lab.rounds(6)
        assert power_tasks(lab) == by_people


@pytest.mark.parametrize("lock", ["backup", "migrate"])
def test_a_container_that_is_down_for_a_task_is_enrolled_only_as_told(lock):
    with DirectLab(snapshot([*WEB, {**DOWN_CT, "lock": lock}])) as lab:
        assert f"`{lock}` lock may still start" in declare(lab, fails=True)["msg"]
        assert lab.writes() == []
        declare(lab, {"resources": [{"guests": 105, "ha_state": "started"}]})
        assert states(lab) == {"ct:105": "started"}


@pytest.mark.parametrize("selector", ["web-9", "web-*"])
def test_a_guest_made_a_moment_ago_is_found_by_its_name(selector):
    with DirectLab(snapshot(WEB)) as lab:
        lab.event("guest-created 109 pve2 name=web-9", "guest-created 110 pve2 name=db")
        declare(lab, {"resources": [selector]}, "policy_apply")
        assert ("vm:109" in states(lab), "vm:110" in states(lab)) == (True, False)


def test_check_mode_shows_the_state_that_would_be_written():
    with DirectLab(snapshot([SPARE])) as lab:
        lab.event("guest-started 105")
        [write] = declare(lab, check=True)["writes"]
        assert write["after"] == {"ha_state": "started"}


def test_a_list_that_is_behind_for_many_guests_costs_one_more_plan():
    guests = [stopped(vm(vmid, "pve1")) for vmid in range(100, 120)]
    with DirectLab(snapshot(guests)) as lab:
        lab.event(*(f"guest-started {guest['vmid']}" for guest in guests))
        declare(lab)
        assert set(states(lab).values()) == {"started"}
        assert sum(row["path"] == "/cluster/resources" for row in lab.requests()) == 2


def test_an_unchanged_policy_asks_no_guest():
    with DirectLab(snapshot([*WEB, {**DOWN_CT, "lock": "backup"}])) as lab:
        lab.event("guest-created 103 pve1")
        policy = {"resources": ["100-103"]}
        declare(lab, policy)
        earlier = len(lab.requests())
        assert not declare(lab, policy)["changed"]
        assert len(lab.requests()) - earlier <= 10


@pytest.mark.parametrize("starts", [True, False])
def test_a_rule_restarts_no_container_that_was_started_a_moment_ago(starts):
    rule = {"name": "home", "type": "node-affinity", "resources": [105], "nodes": ["pve1"]}
    policy = {"resources": [{"guests": 105, "ha_state": "stopped"}], "rules": [rule]}
    with DirectLab(snapshot([*WEB, DOWN_CT], resources=enrolled(WEB))) as lab:
        if starts:
            lab.event("guest-started 105")
            policy["resources"] = [105]
        result = declare(lab, policy, fails=starts)
        assert ("would restart" in result.get("msg", "")) == starts
        assert bool(lab.writes()) != starts


@pytest.mark.parametrize(
    ("event", "rounds", "spared"),
    [
        ("node-down pve3", 4, True),
        ("when DELETE /cluster/ha/resources then node-down pve3", 0, True),
        ("stats-stop pve3", 35, False),
        ("guest-paused 102", 1, False),
    ],
)
def test_prune_leaves_to_ha_a_guest_that_only_ha_would_start(event, rounds, spared):
    with DirectLab(snapshot(WEB, resources=enrolled(WEB))) as lab:
        lab.event(event)
        for _round in range(rounds):
            lab.rounds()
        result = declare(lab, {"resources": [100]}, prune=True)
        assert list(states(lab)) == ["vm:100", "vm:102"][: 1 + spared]
        assert ["is not pruned yet" in text for text in result["warnings"]] == [True] * spared


def test_a_dead_nodes_guest_leaves_ha_when_that_is_asked_for():
    with DirectLab(snapshot(WEB, resources=enrolled(WEB))) as lab:
        lab.event("node-down pve3")
        [warning] = declare(lab, {"resources": [{"guests": 102, "state": "absent"}]})["warnings"]
        assert "may stay down" in warning
        assert "vm:102" not in states(lab)
        assert "their node is down" in declare(lab, fails=True)["msg"]
