"""Moves after which the loss of each node is survived: planned, offered by the audit, and made."""

import pytest
from ansible.errors import AnsibleFilterError

from support.capacity import POLICY, cluster, is_safe, rule, sized, with_moves
from support.clusters import GIB, enrolled
from support.direct_lab import DirectLab
from support.filters import load_filter
from support.modules import run_module
from support.recordings import cases

plan_moves = load_filter("plan_moves")
# Basic mode sends both guests of pve1 to the node with the fewest, which is nearly full.
GUESTS = [sized(100, "pve1", 12), sized(101, "pve1", 12), sized(102, "pve2", 40)]
GUESTS += [sized(vmid, "pve3", 2) for vmid in (103, 104, 105)]
LOPSIDED = cluster(GUESTS, mode="basic", name="prod")
TOO_FULL = cluster([sized(100 + n, f"pve{n % 3 + 1}", 22) for n in range(6)])


def repair(given, **options):
    return plan_moves(given, POLICY, goal="failover", **options)


def finding(given):
    findings = load_filter("audit")(given, POLICY)["findings"]
    return next(one for one in findings if one["id"] == "failover-memory")


@pytest.mark.slow
def test_the_recorded_cases_are_repaired_in_no_more_moves_than_the_best_known():
    made = best = 0
    for case in (one for one in cases("capacity/cases") if "goal" in one["ask"]):
        plan = repair(case["cluster"], max_memory=100)
        assert plan["reached"], case["id"]
        assert is_safe(with_moves(case["cluster"], plan["moves"])), case["id"]
        made, best = made + plan["migrations"], best + len(case["best_known"])
    assert made <= best == 23


def test_one_move_repairs_it_and_then_none_is_needed():
    plan = repair(LOPSIDED)
    assert not is_safe(LOPSIDED)
    assert (plan["migrations"], plan["reached"], plan["obstacles"]) == (1, True, [])
    assert plan["summary"] == "With 1 migration, the loss of each node is survived."
    repaired = with_moves(LOPSIDED, plan["moves"])
    assert is_safe(repaired)
    assert (repair(repaired)["moves"], repair(repaired)["reached"]) == ([], True)


def test_no_repair_overfills_its_target_as_the_policy_counts_memory():
    """On pve2 the large guest would have an empty node to fail over to, and it uses little."""
    large = sized(100, "pve1", 40, mem=GIB)
    others = [sized(100 + n, f"pve{n}", 32, mem=GIB) for n in (2, 3)]
    plan = repair(cluster([large, *others], resources=enrolled([large])), max_memory=100)
    assert (plan["moves"], plan["reached"]) == ([], False)


def test_guests_that_must_stay_do():
    first = repair(LOPSIDED)["moves"][0]["sid"]
    other = repair(LOPSIDED, protected=first)
    assert other["reached"]
    assert first not in [move["sid"] for move in other["moves"]]
    for options in ({"protected": "all"}, {"max_moves": 0}):
        plan = repair(LOPSIDED, **options)
        assert (plan["moves"], plan["reached"]) == ([], False)
        assert "Up to 2 GiB of memory is lacking" in plan["obstacles"][0]


def test_memory_is_repaired_beside_a_loss_that_no_move_can_save():
    given = LOPSIDED | {"rules": [rule("only", GUESTS[-1:], nodes="pve3", strict=1)]}
    plan = repair(given)
    assert (plan["migrations"], plan["reached"]) == (1, False)
    assert plan["obstacles"][0].startswith("After the loss of pve3, the rules leave a guest no")


def test_a_repair_in_part_says_which_losses_it_helps():
    given = LOPSIDED | {"rules": [rule("only", GUESTS[-1:], nodes="pve3", strict=1)]}
    told = "pve1 and pve2 is survived, but the loss of pve3 is still not survived."
    assert repair(given)["summary"].endswith(told)


def test_the_audit_offers_the_moves_or_says_what_is_lacking():
    (move,) = repair(LOPSIDED)["moves"]
    remedy = finding(LOPSIDED)["remedy"]
    assert remedy.startswith(
        f"No memory needs to be added. Move {move['sid']} from {move['source']} to {move['target']}"
    )
    assert "rebalance_goal=failover" in remedy
    lack = "the other nodes together lack 8 GiB of memory"  # 6 x 22 GiB on 2 x 62 GiB
    assert lack in finding(TOO_FULL)["remedy"]
    assert lack in repair(TOO_FULL)["obstacles"][0]


def test_an_unknown_goal_is_refused():
    with pytest.raises(AnsibleFilterError, match="goal: expected one of balance, failover"):
        plan_moves(LOPSIDED, goal="safety")


def test_an_approved_repair_that_no_longer_helps_is_refused(tmp_path):
    options = {"policy": POLICY, "quiet_period": 0, "settle": 0, "output_dir": tmp_path}
    with DirectLab(LOPSIDED) as lab:
        saved = run_module("rebalance", lab, level="recommend", goal="failover", **options)
        assert lab.writes() == []
    outside = sized(200, saved["moves"][0]["target"], 16)
    changed = cluster([*GUESTS, outside], mode="basic", name="prod")
    with DirectLab(changed | {"resources": LOPSIDED["resources"]}) as lab:
        stale = run_module("rebalance", lab, plan=saved["plan"], fails=True, **options)
        assert "The plan has gone stale" in stale["msg"]
        assert lab.changes() == []


def test_an_approved_repair_keeps_its_goal_and_is_carried_out(start_lab, tmp_path):
    lab = start_lab(LOPSIDED, round_seconds=0.02)
    options = {"policy": POLICY, "quiet_period": 0, "settle": 0, "output_dir": tmp_path}
    saved = run_module("rebalance", lab, level="recommend", goal="failover", **options)
    made = run_module("rebalance", lab, plan=saved["plan"], **options)
    assert (len(made["moves"]), made["reached"]) == (1, True)
    assert "The loss of each node is survived" in made["summary"]
    assert is_safe(run_module("cluster_info", lab)["snapshot"])
