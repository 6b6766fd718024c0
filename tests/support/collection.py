"""What the checkout holds, for the tests that go over all of it."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PLUGINS = ROOT / "plugins"
PACKAGE = "ansible_collections.evenkeel.pve.plugins"
ROLES = sorted(path.name for path in (ROOT / "roles").iterdir() if path.is_dir())


def plugin_names(folder):
    return sorted(path.stem for path in (PLUGINS / folder).glob("[!_]*.py"))
