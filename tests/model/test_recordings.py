"""The filters against what Proxmox's own manager and scheduler answered."""

import pytest

from support.filters import load_filter
from support.recordings import cases

effective_rules, forecast = load_filter("effective_rules"), load_filter("forecast")
COUNTS = {"rules": 301, "balance": 301, "settle": 84, "failover": 203, "placement": 56}
CASES = {name: cases(f"scheduler/{name}") for name in COUNTS}


def each(*names):
    chosen = [case for name in names for case in CASES[name]]
    return pytest.mark.parametrize("case", chosen, ids=[case["id"] for case in chosen])


def assert_recorded(answer, case):
    for key, recorded in case["expect"].items():
        # A flagged tie may go either way, but the imbalance before it may not.
        if key == "imbalance" or not case.get("tie"):
            assert_same(answer[key], recorded, key)


def assert_same(ours, recorded, key):
    if key in ("migration", "best") and recorded:
        assert ours is not None
        for inner, value in recorded.items():
            assert_same(ours[inner], value, inner)
    elif key == "migrations":
        assert len(ours) == len(recorded)
        for one, other in zip(ours, recorded, strict=True):
            assert_same(one, other, "migration")
    elif key.endswith("imbalance"):
        assert ours == pytest.approx(recorded, abs=1e-5), key
    else:
        assert ours == recorded, key


def test_every_case_is_here():
    assert {name: len(found) for name, found in CASES.items()} == COUNTS


@each("rules")
def test_rules(case):
    assert effective_rules(case["cluster"]) == case["expect"]


@each("balance")
def test_first_decision(case):
    answer = forecast(case["cluster"], max_moves=1)
    if answer["migrations"]:
        assert answer["reason"] == "max_moves"
        answer |= {"migration": answer["migrations"][0], "reason": None}
    assert_recorded({"migration": None, **answer}, case)


@each("settle", "failover", "placement")
def test_outcome(case):
    event = {key: value for key, value in case["ask"].items() if key != "enforce"}
    assert_recorded(forecast(case["cluster"], **event), case)
