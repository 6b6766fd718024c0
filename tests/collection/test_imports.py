"""Imports point one way: down from the plugins, through operations, to the model."""

import ast
import sys
from importlib.util import resolve_name

import pytest

from support.collection import PACKAGE, PLUGINS

PURE = {"_model", "_policy", "_analysis"}
IMPURE = {"_operations", "_workflows"}
# Within these two, a folder imports only earlier folders. Loose files come first.
FOLDERS = {
    "_analysis": [
        *("placement", "history", "capacity", "tuning", "planner"),
        *("audit", "safeguards", "rollout", "approval", "report"),
    ],
    "_operations": ["module", "files", "read", "write", "commands"],
}
MAY_IMPORT = {
    "_model": set(),
    "_api": {"_model"},
    "_policy": {"_model"},
    "_analysis": {"_policy", "_model"},
    "_operations": {"_api", *PURE},
    "_workflows": {"_operations", "_api", *PURE},
    "modules": {*IMPURE, *PURE},
    "_lab": {"_model"},
    "plugin_utils": {"_lab", *IMPURE, *PURE},
    "filter": {"plugin_utils", *PURE},
    "lookup": {"plugin_utils", *PURE},
    "action": {"plugin_utils", *IMPURE, *PURE},
    "connection": {"_lab", "_model"},
    "doc_fragments": set(),
}
OUTSIDE_WORLD = {"http", "os", "pathlib", "random", "socket", "ssl", "subprocess", "time", "urllib"}
PURE_LIBRARIES = {*sys.stdlib_module_names, "jmespath", "yaml"} - OUTSIDE_WORLD


def layer_of(module):
    """Of a dotted name below the plugins package."""
    first, second = [*module.split("."), ""][:2]
    return second if first == "module_utils" or second == "_lab" else first


def rank_of(module):
    """Its folder's place within its layer."""
    folders, folder = FOLDERS.get(layer_of(module), []), [*module.split("."), "", ""][2]
    return folders.index(folder) if folder in folders else -1


def imports_in(source, module):
    package = f"{PACKAGE}.{module}".rpartition(".")[0]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def is_allowed(name, module):
    layer, library = layer_of(module), name.partition(".")[0]
    if name.startswith(f"{PACKAGE}."):
        name = name.removeprefix(f"{PACKAGE}.")
        if layer_of(name) == layer:
            return rank_of(name) <= rank_of(module)
        return layer_of(name) in MAY_IMPORT[layer]
    if layer in PURE:
        return library in PURE_LIBRARIES or name.startswith("urllib.parse.")
    if name.endswith(".AnsibleModule"):
        return module == "module_utils._operations.module.runner"
    return library != "proxmoxer" or layer == "_api"


def faults(source, module):
    return [name for name in imports_in(source, module) if not is_allowed(name, module)]


def test_every_import_points_down():
    found = {}
    for path in PLUGINS.rglob("*.py"):
        module = ".".join(path.relative_to(PLUGINS).with_suffix("").parts)
        found[module] = faults(path.read_text(), module)
    assert {layer_of(module) for module in found} == MAY_IMPORT.keys()
    assert {module: names for module, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("module_utils._model.load", "from .._policy.document import Policy"),
        ("module_utils._analysis.audit.checks.rules", "from .... import _api"),
        ("module_utils._analysis.placement.fit", "from ..audit.finding import Finding"),
        ("module_utils._operations.read.cluster", "from ..write import converge"),
        ("module_utils._operations.write.pause", "from ..._workflows import guard"),
        ("module_utils._analysis.audit", "def f():\n    import time"),
        ("module_utils._operations.read", "import proxmoxer"),
        ("modules.crs", "from ..module_utils._api.client import Client"),
        ("plugin_utils._lab.server", f"import {PACKAGE}.module_utils._api.client"),
    ],
)
def test_an_import_the_wrong_way_is_caught(module, source):
    assert faults(source, module)
