"""Imports point one way: down from the plugins, through operations, to the model."""

import ast
import sys
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest

from support.collection import PACKAGE, PLUGINS

PURE = {"_model", "_policy", "_analysis"}
IMPURE = {"_operations", "_workflows"}
LOOSE = "."  # the files beside the folders
# Within these, a folder imports only earlier folders.
FOLDERS = {
    "_analysis": [
        *(LOOSE, "placement", "history", "capacity", "tuning", "planner"),
        *("audit", "safeguards", "rollout", "approval", "report"),
    ],
    "_operations": [LOOSE, "module", "files", "read", "write", "commands"],
    "_lab": ["certificates", "cluster", "ha", "node", "api", LOOSE],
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
    folders, folder = FOLDERS.get(layer_of(module), [LOOSE]), [*module.split("."), "", ""][2]
    return folders.index(folder if folder in folders else LOOSE)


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


def circle_in(sources):
    imported = {
        module: {
            part.removeprefix(f"{PACKAGE}.")
            for name in imports_in(source, module)
            for part in (name, name.rpartition(".")[0])
        }
        for module, source in sources.items()
    }
    try:
        TopologicalSorter(imported).prepare()
    except CycleError as error:
        return error.args[1]
    return None


@pytest.fixture(scope="module")
def sources():
    return {
        ".".join(path.relative_to(PLUGINS).with_suffix("").parts): path.read_text()
        for path in PLUGINS.rglob("*.py")
    }


def test_no_files_import_each_other(sources):
    assert circle_in(sources) is None
    assert circle_in({"lab.a": "from .b import B", "lab.b": "def f():\n    from . import a"})


def test_every_folder_has_its_place_in_the_order():
    for layer, folders in FOLDERS.items():
        (root,) = PLUGINS.glob(f"*/{layer}")
        assert {path.parent.name for path in root.glob("*/*.py")} <= set(folders)


def test_every_import_points_down(sources):
    found = {module: faults(source, module) for module, source in sources.items()}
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
        ("plugin_utils._lab.ha.manager", "from ..api import routing"),
        ("plugin_utils._lab.api.control", "from ..simulation import Simulation"),
        ("plugin_utils._lab.server", f"import {PACKAGE}.module_utils._api.client"),
    ],
)
def test_an_import_the_wrong_way_is_caught(module, source):
    assert faults(source, module)
