"""`apply` under an approved plan."""

import json
from pathlib import Path

import pytest

from support.approval import VOUCHED, bound, edit_guest, happen, refusal
from support.clusters import ct, enrolled, snapshot, stopped, vm
from support.modules import run_module
from support.policies import node_rule
from support.rollouts import run_rollout

UUID = "uuid=5b0f3c1e-0000-4000-8000-00000000000{}"
GUESTS = [
    vm(100, "pve1", name="web-a", tags="ha", config={"smbios1": UUID.format(1)}),
    vm(101, "pve1", name="web-b", tags="ha"),
    vm(102, "pve2", name="db"),
    stopped(ct(200, "pve1", name="dns", tags="ha")),
]
APART = {"name": "apart", "affinity": "negative", "resources": ["web-a", "web-b"]}
HOME = {"name": "home", "resources": ["dns"], "nodes": ["pve3"], "comment": "{{ 010 }}"}
POLICY = {
    "crs": {"mode": "static", "threshold": 20},
    "resources": [{"guests": ["tag:ha"]}],
    "rules": [APART, HOME],
}


def apply(lab, policy=POLICY, fails=False, **options):
    return run_module("policy_apply", lab, policy=policy, fails=fails, **options)


def configuration(lab):
    now = lab.cluster()
    return now.crs, now.resources, now.rules


@pytest.fixture
def lab(direct_lab):
    return direct_lab(snapshot(GUESTS, name="prod"))


def test_check_mode_saves_shows_and_publishes_the_plan(lab):
    checked = apply(lab, check=True)
    path = Path(checked["plan_file"])
    plan = json.loads(path.read_text())
    assert lab.writes() == []
    assert path == Path(f"evenkeel-output/prod/change-{plan['id']}.json")
    assert (plan["format"], plan["kind"]) == (1, "apply")
    assert checked["published"]["evenkeel_plan"]["made"] == plan["made"]
    told = "\n".join(checked["progress"])
    for text in (
        f"Plan {plan['id']}: apply on prod",
        f"The policy's hash: {plan['policy_hash']}",
        "resource vm:100 (web-a), vm:101 (web-b): create; ha_state started",
        "crs: ha unset -> static; ha-auto-rebalance-threshold unset -> 20",
        "gains vm:100 (web-a), vm:101 (web-b)",
        "will move from pve1 to",
    ):
        assert text in told
    assert plan["identity"] in told
    section = json.loads(Path(checked["report_json"]).read_text())["plan"]
    assert (section["id"], section["policy_hash"]) == (plan["id"], plan["policy_hash"])


def test_the_output_leaves_no_guest_out(direct_lab):
    lab = direct_lab(snapshot([vm(100 + n, "pve1") for n in range(60)]))
    policy = {"resources": ["all"], "rules": [{"name": "all", "nodes": "pve1", "resources": "all"}]}
    told = "\n".join(apply(lab, policy, check=True)["progress"]).partition("\nPlan ")[2]
    assert all(told.count(f"vm:{100 + n}") == 2 for n in range(60))


def test_what_is_no_difference(lab):
    checked = apply(lab, check=True)
    first_target = checked["expected_moves"][0]["target"]
    happen(lab, "load all 0.9", f"guest-created 300 {first_target} maxmem=60000000000")
    lab.post("/cluster/ha/resources", sid="vm:101", state="started")
    edit_guest(lab, "vm:100", tags=("ha", "new"))
    pinned = {**POLICY, "resources": [{"guests": ["tag:ha"], "auto_rebalance": False}]}
    assert apply(lab, pinned, check=True, **bound(checked))["changed"]
    assert len(list(Path("evenkeel-output").glob("*/change-*.json"))) == 1

    assert "has been edited" in "".join(apply(lab, pinned, **bound(checked))["progress"])
    assert set(lab.cluster().rules) == {"apart", "home"}
    done = lab.writes()
    happen(lab, "time-jump 2000000")
    assert not apply(lab, pinned, **bound(checked))["changed"]
    assert lab.writes() == done


def test_writes_that_somebody_made_by_hand_count_as_made(lab):
    resources = [{"guests": 100, "max_restart": 1, "failback": True}, {"guests": 101}]
    policy = {"crs": {"mode": "static", "threshold": 30}, "resources": resources}
    checked = apply(lab, policy, check=True)
    lab.put("/cluster/options", crs="ha=static")
    lab.post("/cluster/ha/resources", sid="vm:100")
    assert [write["name"] for write in apply(lab, policy, **bound(checked))["writes"]] == ["vm:101"]


def test_a_check_of_an_unchanged_policy_stays_cheap(lab):
    apply(lab)
    earlier = len(lab.requests())
    assert "nothing to change" in "".join(apply(lab, check=True)["progress"])
    assert len(lab.requests()) - earlier <= 10


def test_a_guest_is_enrolled_in_the_power_state_that_it_has_then(lab):
    policy = {"resources": POLICY["resources"]}
    checked = apply(lab, policy, check=True)
    lab.event("guest-stopped 100", "guest-started 200")
    apply(lab, policy, **bound(checked))
    lab.rounds(6)
    running = {sid for sid, guest in lab.cluster().guests.items() if guest.running}
    assert running == {"vm:101", "vm:102", "ct:200"}


def test_no_guest_is_started_that_the_plan_did_not_name(lab):
    policy = {"resources": [{"guests": [100, 200], "ha_state": "started"}]}
    checked = apply(lab, policy, check=True)
    assert "ct:200 (dns): will be started on pve1" in "\n".join(checked["progress"])
    happen(lab, "guest-stopped 100")
    told = refusal(lab, lambda: apply(lab, policy, True, **bound(checked)))
    assert "vm:100 (web-a) would be started" in told
    assert "ct:200" not in told


def reuse_id(lab):
    happen(lab, "guest-removed 101", "guest-created 101 pve1 name=payroll tags=ha")
    return {**POLICY, "rules": [{**APART, "resources": [100, 101]}, HOME]}


STALE = {
    "a guest was tagged": (
        lambda lab: edit_guest(lab, "vm:102", tags=("ha",)),
        "Not in the plan: resource vm:102 (db): create",
    ),
    "an id was reused": (reuse_id, "vm:101 is not the guest that the plan names (web-b)"),
    "a guest was made anew under its name": (
        lambda lab: edit_guest(lab, "vm:100", config={"smbios1": UUID.format(2)}),
        "vm:100 is not the guest that the plan names (web-a): it has another UUID",
    ),
    "a container now runs": (
        lambda lab: happen(lab, "guest-started 200"),
        "ct:200 (dns) would restart on its way from pve1 to pve3",
    ),
    "a setting was changed by hand": (
        lambda lab: lab.put("/cluster/options", crs="ha=dynamic") and None,
        "crs: ha dynamic -> static. The plan has ha unset -> static.",
    ),
    "the policy has another value": (
        lambda _lab: {**POLICY, "crs": {"mode": "static", "threshold": 5}},
        "threshold unset -> 5. The plan has ha-auto-rebalance-threshold unset -> 20.",
    ),
    "the policy lost a rule": (
        lambda _lab: {**POLICY, "rules": [HOME]},
        "In the plan, but no longer asked for: rule apart: create",
    ),
    "a rule has another member": (
        lambda _lab: {**POLICY, "rules": [APART, {**HOME, "resources": ["dns", "web-a"]}]},
        "Not in the plan: rule home: gains vm:100 (web-a).",
    ),
    "two weeks have passed": (
        lambda lab: happen(lab, "time-jump 1300000"),
        "old, and evenkeel_plan_max_age is 14 d.",
    ),
    "the CA is another": (lambda lab: lab.event("ca-replaced"), "evenkeel_same_cluster"),
}


@pytest.mark.parametrize("case", STALE)
def test_a_stale_plan_is_refused_and_the_difference_named(lab, case):
    checked = apply(lab, check=True, allow_restarts=True)
    meanwhile, difference = STALE[case]
    policy = meanwhile(lab) or POLICY
    for check in (True, False):
        options = {"check": check, "allow_restarts": True, **bound(checked)}
        assert difference in refusal(lab, lambda: apply(lab, policy, True, **options))  # noqa: B023


def test_a_stale_plan_writes_no_claim_during_a_rollout(lab):
    run_rollout(lab, policy={"resources": [100]}, steps="1-3", tune=False)
    checked = apply(lab, check=True)
    edit_guest(lab, "vm:102", tags=("ha",))
    assert "vm:102" in refusal(lab, lambda: apply(lab, fails=True, **bound(checked)))


def test_a_finished_plan_does_not_redo_what_somebody_has_undone(lab):
    policy = {"crs": {"mode": "static"}}
    checked = apply(lab, policy, check=True)
    assert apply(lab, policy, check=True, **bound(checked))["changed"]
    assert apply(lab, policy, **bound(checked))["changed"]
    lab.put("/cluster/options", delete="crs")
    assert "carried out already" in refusal(lab, lambda: apply(lab, policy, True, **bound(checked)))
    lab.rounds(1)
    assert apply(lab, policy, **bound(apply(lab, policy, check=True)))["changed"]


def test_nightly_checks_that_find_nothing_leave_one_file(lab):
    apply(lab)
    checked = apply(lab, check=True)
    happen(lab, "time-jump 2000000")
    assert apply(lab, check=True)["plan_file"] == checked["plan_file"]
    assert json.loads(Path(checked["plan_file"]).read_text())["made"] == 0
    assert not apply(lab, **bound(checked))["changed"]


def test_age_and_identity_can_be_vouched_for(lab):
    checked = apply(lab, check=True)
    happen(lab, "time-jump 1300000", "ca-replaced")
    assert apply(lab, env=VOUCHED, **bound(checked, plan_max_age="30d"))["changed"]


def test_a_guest_that_would_now_move_is_refused(direct_lab):
    lab = direct_lab(snapshot([GUESTS[0], {**GUESTS[1], "node": "pve2"}]))
    policy = {**POLICY, "rules": [APART]}
    checked = apply(lab, policy, check=True)
    happen(lab, "guest-moved 101 pve1")
    assert "would move from pve1" in refusal(
        lab, lambda: apply(lab, policy, True, **bound(checked))
    )


@pytest.mark.parametrize("busy", [100, 101, 102])
def test_the_load_may_decide_which_of_a_group_stays(direct_lab, busy):
    guests = [vm(100 + n, f"pve{n + 1}", cpu=0.1 * (n + 1)) for n in range(3)]
    lab = direct_lab(snapshot(guests, resources=enrolled(guests), crs={"ha": "dynamic"}))
    policy = {"rules": [{"name": "one", "affinity": "positive", "resources": "all"}]}
    checked = apply(lab, policy, check=True)
    happen(lab, "load all 0 0.1", f"load {busy} 1 1")
    assert apply(lab, policy, **bound(checked))["changed"]


def test_an_emergency_stop_since_the_plan_is_not_lifted(lab):
    policy = {"crs": {"mode": "dynamic", "auto_rebalance": True}}
    checked = apply(lab, policy, check=True, balancer_on=True)
    apply(lab, policy, balancer_on=True, **bound(checked))
    run_module("rollout_rollback", lab, to="balancer")
    told = refusal(lab, lambda: apply(lab, policy, True, balancer_on=True, **bound(checked)))
    assert "Not in the plan: emergency stop: lift it." in told
    checked = apply(lab, policy, check=True, balancer_on=True)
    apply(lab, policy, balancer_on=True, **bound(checked))
    assert lab.cluster().crs.balancing


def test_a_change_in_the_middle_of_the_run_stops_it(lab):
    checked = apply(lab, check=True)
    exchange = lab.exchange

    def interfering(request, node):
        if request.method == "POST" and request.params.get("sid") == "vm:100":
            lab.exchange = exchange
            lab.post("/cluster/ha/resources", sid="vm:101", state="started")
            edit_guest(lab, "vm:102", tags=("ha",))
        return exchange(request, node)

    lab.exchange = interfering
    assert "resource vm:102 (db): create" in apply(lab, fails=True, **bound(checked))["msg"]
    assert set(lab.cluster().resources) == {"vm:100", "vm:101"}


class Killed(BaseException):
    pass


def test_a_run_that_is_killed_after_any_write_goes_on_with_the_same_plan(direct_lab):
    """Rules that swap their members make way for each other, and a guest needs confining."""
    guests = [*GUESTS, vm(110, "pve2", tags="ha", config={"hostpci0": "0000:01:00.0"})]
    rules = [node_rule("one", "vm:100", "pve1"), node_rule("two", "vm:101", "pve1,pve2")]
    start = snapshot(guests, resources=enrolled(guests[:3]), rules=rules)
    swapped = [{"name": "one", "resources": 101}, {"name": "two", "resources": 100}]
    policy = {**POLICY, "rules": swapped}
    lab = direct_lab(start)
    checked = apply(lab, policy, check=True, prune=True)
    apply(lab, policy, prune=True)
    expected = configuration(lab)

    lab = direct_lab(start)
    exchange, kills = lab.exchange, 0

    def killing(request, node):
        reply = exchange(request, node)
        if request.method != "GET" and "evenkeel-lock" not in f"{request.path}{request.params}":
            raise Killed
        return reply

    lab.exchange = killing
    while True:
        try:
            apply(lab, policy, prune=True, env=VOUCHED, **bound(checked))
            break
        except Killed:
            kills += 1
            assert kills < 30
    lab.exchange = exchange
    assert kills >= len(checked["writes"]) >= 8
    assert configuration(lab) == expected
