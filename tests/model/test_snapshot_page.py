"""schemas/snapshot.md names every key of a snapshot."""

import re
from dataclasses import fields

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model import cluster, config, history
from support.collection import ROOT

PAGE = (ROOT / "schemas" / "snapshot.md").read_text()
SECTIONS = dict(part.split("\n", 1) for part in PAGE.split("\n## ")[1:])
# By section: its type, and the key of each field that is stored under another name or not at all.
TYPES = {
    "Cluster": (cluster.Cluster, {"has_lock_rules": "rules"}),
    "Node": (cluster.Node, {"name": "node"}),
    "Guest": (cluster.Guest, {"sid": "vmid"}),
    "Resource": (config.Resource, {"auto_rebalance": "auto-rebalance"}),
    "Rule": (config.Rule, {"name": "rule", "enabled": "disable"}),
    "Manager": (cluster.Manager, {}),
    "History": (history.Series, {}),
}


@pytest.mark.parametrize("section", TYPES)
def test_a_section_lists_exactly_the_keys_of_its_type(section):
    kind, renamed = TYPES[section]
    keys = {renamed.get(field.name, field.name) for field in fields(kind)}
    keys |= {"format", "lab"} if kind is cluster.Cluster else set()
    first_cells = "".join(re.findall(r"^\|([^|]*)", SECTIONS[section], re.M))
    assert set(re.findall("`(.*?)`", first_cells)) == keys


@pytest.mark.parametrize(
    ("key", "kind"), [("services", cluster.Service), ("agents", cluster.Agent)]
)
def test_the_managers_rows_are_listed(key, kind):
    (row,) = re.findall(rf"^\| `{key}` \|(.*)", SECTIONS["Manager"], re.M)
    assert re.findall("`(.*?)`", row) == [field.name for field in fields(kind)]
