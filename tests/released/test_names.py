"""A playbook for an earlier release still finds every name, and new ones say that they are new."""

from pathlib import Path

import yaml

from support.collection import ROOT
from support.surface import documented, public_names

RELEASED = {
    path.parent.name: set(path.read_text().splitlines())
    for path in Path(__file__).parent.glob("*/names.txt")
}
VERSION = yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"]


def test_every_released_name_still_exists(docs):
    assert "module crs option threshold" in RELEASED["0.1.0"]
    assert sorted(set().union(*RELEASED.values()) - public_names(docs)) == []


def test_what_is_new_has_version_added(docs):
    """What belongs to something new needs none of its own."""
    old = set().union(*(names for version, names in RELEASED.items() if version != VERSION))
    marked = {
        name for name, doc, _parent in documented(docs) if doc.get("version_added") == VERSION
    }
    new = {name for name, _doc, parent in documented(docs) if parent in old or parent is None} - old
    assert sorted(new - marked) == []
    assert sorted(marked & old) == []
