"""The generated reference pages."""

import re

import pytest

from tools.reference import markdown, outdated, pages


@pytest.mark.parametrize(
    ("given", "written"),
    [
        (["Set O(mode) to", "V(a\\)b)."], "Set `mode` to `a)b`."),
        ("See M(evenkeel.pve.crs).", "See [`evenkeel.pve.crs`](module-crs.md)."),
        ("P(evenkeel.pve.tune#filter)", "[`evenkeel.pve.tune`](filter-tune.md)"),
        ("RV(evenkeel.pve.crs#module:writes)", "`writes`"),
        ("RV(moves) of a VM(s)", "`moves` of a VM(s)"),
    ],
)
def test_markup_becomes_markdown(given, written):
    assert markdown(given) == written


def test_every_page_is_reached_from_the_index_and_every_link_leads_to_a_page(docs):
    written = pages(docs)
    links = {link for page in written.values() for link in re.findall(r"\]\(([\w-]+\.md)\)", page)}
    assert links == written.keys() - {"README.md"}


def test_a_page_has_options_examples_and_nested_return_values(docs):
    page = pages(docs)["filter-audit.md"]
    for part in ("| `policy` | dict |", "evenkeel.pve.audit(policy=wanted)", "| `findings.id` |"):
        assert part in page


def test_missing_changed_and_leftover_pages_are_out_of_date(tmp_path):
    for name in ("same.md", "changed.md", "leftover.md"):
        (tmp_path / name).write_text("old")
    wanted = {"same.md": "old", "changed.md": "new", "missing.md": "new"}
    assert outdated(wanted, tmp_path) == ["changed.md", "leftover.md", "missing.md"]
