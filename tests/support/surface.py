"""The public names of the collection, one to a line.

At a release, store what `python3 dev.py run python -m tests.support.surface` prints as
tests/released/VERSION/names.txt.
"""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tools.reference import read_docs

PACKAGE = "ansible_collections.evenkeel.pve.plugins"
ROOT = Path(importlib.import_module(PACKAGE).__path__[0]).resolve().parent


def documented(docs):
    """Each name that ansible-doc shows, with its documentation and the name that it belongs to."""
    for kind, entries in docs.items():
        for name, entry in entries.items():
            title = f"{kind} {name}"
            yield title, entry["doc"], None
            yield from _fields(entry["doc"].get("options"), f"{title} option ", title)
            yield from _fields(entry.get("return"), f"{title} returns ", title)
            for point, spec in entry.get("entry_points", {}).items():
                own = f"{title} tasks_from {point}"
                yield own, spec, title
                yield from _fields(spec.get("options"), f"{own} option ", own)


def _fields(fields, prefix, parent):
    for name, field in (fields or {}).items():
        yield prefix + name, field, parent
        inner = field.get("suboptions") or field.get("options") or field.get("contains")
        yield from _fields(inner, f"{prefix}{name}.", prefix + name)


def public_names(docs):
    names = set()
    for name, doc, _parent in documented(docs):
        names |= {name, *(f"{name} alias {alias}" for alias in doc.get("aliases", ()))}
    runtime = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())
    names |= {f"action group api {name}" for name in runtime["action_groups"]["api"]}
    names |= {f"playbook {path.stem}" for path in ROOT.glob("playbooks/*.yml")}
    names |= {f"AWX playbook {path.stem}" for path in ROOT.glob("awx/project/*.yml")}
    names |= {f"variable {name}" for name in _variables()}
    names |= {f"finding {name}" for name in _findings()}
    return names | set(_lab())


def _variables():
    """Those that a playbook, a role or an action plugin reads. A spec alone is not enough."""
    prefixes = ["evenkeel", *(path.name for path in (ROOT / "roles").iterdir())]
    patterns = ("playbooks/*.yml", "roles/*/tasks/*.yml", "roles/*/vars/*.yml", "awx/*.yml")
    patterns += ("roles/*/defaults/*.yml", "awx/project/*.yml")
    patterns += ("plugins/action/*.py", "plugins/plugin_utils/*.py")
    text = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    return set(re.findall(rf"(?<![\w.])(?:{'|'.join(prefixes)})_\w+", text))


def _findings():
    (path,) = (ROOT / "plugins").rglob("finding.py")
    module = ".".join(path.relative_to(ROOT / "plugins").with_suffix("").parts)
    return importlib.import_module(f"{PACKAGE}.{module}").QUESTION_OF


def _lab():
    lab = f"{PACKAGE}.plugin_utils._lab"
    usage = subprocess.check_output([sys.executable, "-m", lab, "--help"], text=True)
    yield from (f"lab flag {flag}" for flag in re.findall(r"--[a-z-]+", usage))
    simulation = importlib.import_module(f"{lab}.simulation").Simulation({"nodes": [{"node": "a"}]})
    yield from (f"lab event {name}" for name in simulation.events._actions)
    yield from (f"lab fault {name}" for name in importlib.import_module(f"{lab}.faults")._ANSWERS)
    settings = importlib.import_module(f"{lab}.cluster.settings")
    yield from (f"lab key {name}" for name in settings._SETTINGS)
    yield from (f"lab key load.{name}" for name in settings._CYCLE)


if __name__ == "__main__":
    print(*sorted(public_names(read_docs())), sep="\n")
