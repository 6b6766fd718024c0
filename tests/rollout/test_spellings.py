import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.rollout.drill_plan import (
    DRILLS,
    parse_drill_order,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.rollout.progress import (
    Span,
    parse_steps,
)


@pytest.mark.parametrize(
    ("typed", "first", "last"),
    [
        ("1-3", 1, 3),
        (" 1 \u2013 3 ", 1, 3),
        ("1,2,3", 1, 3),
        ([1, 2, 3], 1, 3),
        ("1\n2\n3", 1, 3),
        (4, 4, 4),
        ("5-", 5, 8),
        ("Pilot to full scope", 5, 7),
        ("", 1, 8),
        (None, 1, 8),
        ("all", 1, 8),
    ],
)
def test_steps(typed, first, last):
    assert parse_steps(typed) == Span(first, last)


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("all", DRILLS),
        (True, DRILLS),
        ("", ()),
        ("false", ()),
        ([], ()),
        ("[]", ()),
        ("Node-Loss, window", ("window", "node_loss")),
        ("node loss\nrollback", ("node_loss", "rollback")),
        ("drain return-to-balance", ("maintenance", "balance")),
        (["balance", "node_loss"], ("node_loss", "balance")),
        ("['balance', 'window']", ("window", "balance")),
    ],
)
def test_drills(typed, names):
    assert parse_drill_order({"live": typed}).live == names
