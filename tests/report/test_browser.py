"""The report as Chromium shows it."""

import json
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.history.indicators import (
    Indicators,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.history.migrations import (
    ObservedMove,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.activity import ProbeResult
from support.modules import run_module
from support.reports import drawn
from tools.bench.clusters import big_snapshot

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
MARKUP = '</title></td></script><img src=x onerror="window.ran=1"><b>{{ 7*7 }}</b>&amp;'

pytestmark = [
    pytest.mark.playbook,
    pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH"),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser):
    """Every test also proves that the page loads nothing and raises no error."""
    context = browser.new_context(viewport={"width": 1280, "height": 900}, offline=True)
    page, requests, errors = context.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: errors.append(message.text))
    yield page
    assert (len(requests), errors) == (1, [])
    context.close()


def audited(snapshot, directory, **options):
    (directory / "snapshot.json").write_text(json.dumps(snapshot))
    return run_module(
        "cluster_audit",
        None,
        snapshot_file=directory / "snapshot.json",
        output_dir=directory,
        **options,
    )


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Every part of the report, with markup wherever a user's text can go."""
    snapshot = big_snapshot(4, 30, history=True) | {"name": MARKUP}
    for guest in snapshot["guests"]:
        guest["name"] = MARKUP
    first, second = (resource["sid"] for resource in snapshot["resources"][:2])
    snapshot["resources"][0]["comment"] = f"resource {MARKUP}"
    pair = {"rule": "pair", "type": "resource-affinity", "affinity": "negative"}
    snapshot["rules"] = [{**pair, "resources": f"{first},{second}", "comment": f"rule {MARKUP}"}]
    policy = {"accept": [{"finding": "balancer-restarts-guest", "reason": f"reason {MARKUP}"}]}
    result = audited(snapshot, tmp_path_factory.mktemp("small"), policy=policy)

    seen = Indicators(
        0,
        600,
        migrations=[ObservedMove(first, "pve1", "pve2", 60, 9, False, True, f"error {MARKUP}")],
        probes_run=1,
        probe_failures=[ProbeResult(first, MARKUP, False, f"probe {MARKUP}", 70)],
        imbalance_history=[(0, 40), (300, 30), (600, 10)],
        threshold=20,
        names={first: MARKUP},
    )
    step = {"name": "pilot", "status": "failed", "summary": MARKUP, "notes": [f"note {MARKUP}"]}
    step["tables"] = [{"title": MARKUP, "columns": [MARKUP], "rows": [[f"cell {MARKUP}"]]}]
    path = Path(result["report_json"])
    rollout = {"title": "Rollout", "summary": "", "steps": [step | {"indicators": seen.as_dict()}]}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"rollout": rollout}))
    return drawn(result).as_uri()


def test_every_part_is_shown_and_every_link_leads_to_one(page, small):
    page.goto(small)
    for part in ("loads", "failover", "history", "tuning", "findings", "run-1", "inventory"):
        assert page.locator(f"#{part}").bounding_box()["height"] > 150, part
    for line in page.locator("svg .line").all():
        assert line.bounding_box()["width"] > 400
    assert page.locator("svg .line").count() == page.locator("svg .limit").count() == 3
    assert page.locator("#tuning circle").count() > 20
    links = page.eval_on_selector_all("a", "links => links.map(a => a.getAttribute('href'))")
    assert [link for link in links if page.locator(link).count() != 1] == []


def test_names_and_comments_stay_text(page, small):
    page.goto(small)
    assert page.locator("img, b, body script").count() == 0
    text = page.text_content("body")
    for place in ("name:", "resource", "rule", "reason", "error", "probe", "note", "cell"):
        assert f"{place} {MARKUP}" in text
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize(("media", "width"), [("screen", 380), ("print", 690)])
def test_nothing_sticks_out_of_a_phone_or_a_sheet(page, small, media, width):
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 900})
    page.goto(small)
    # On a screen a wide table may scroll by itself; on paper it would be cut off.
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("nav").is_visible() == (media == "screen")


def test_5000_guests_are_folded_searched_and_printed_in_part(page, tmp_path):
    page.goto(drawn(audited(big_snapshot(32, 5000), tmp_path)).as_uri())
    assert page.locator("#failover tbody th").all_inner_texts() == [
        f"pve{n + 1}" for n in range(32)
    ]
    guests = page.locator("#inventory .long").last

    def shown():
        rows = "rows => rows.filter(row => row.checkVisibility()).map(row => row.innerText)"
        return guests.locator("tbody tr").evaluate_all(rows)

    assert (guests.locator("tbody tr").count(), len(shown())) == (5000, 12)
    guests.get_by_role("searchbox").fill(":4999")
    assert [":4999" in row for row in shown()] == [True]
    guests.get_by_role("searchbox").fill("")
    assert len(shown()) == 12
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 25
    guests.get_by_role("button").click()
    assert len(shown()) == 5000
