"""Ansible's own tools for collections: `sanity`, `importer` and `changelog`.

They pin their dependencies, so they get an environment of their own. Further arguments go to
the tool, as in `sanity --test pylint plugins/modules/crs.py`.
"""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REQUIREMENTS = (ROOT / "tools" / "ecosystem-requirements.txt", ROOT / "constraints.txt")
VENV = Path(sys.prefix, "ecosystem")
PYTHON = VENV / "bin" / "python"

_PIP_OF_ANSIBLE_TEST = """
from types import SimpleNamespace
from ansible_test._internal.python_requirements import get_venv_packages
print(get_venv_packages(SimpleNamespace(version=None))["pip"])
"""
_GET_PIP = f"""import subprocess, sys
wanted = [word for word in sys.argv[1:] if not word.startswith("-")]
pip = [{sys.executable!r}, "-m", "pip", "--python", sys.executable]
sys.exit(subprocess.call([*pip, "install", "--quiet", "--no-compile", *wanted]))
"""
# ansible-lint is a check of its own, with a stricter profile.
_IMPORTER_SETTINGS = """[galaxy-importer]
CHECK_REQUIRED_TAGS = True
RUN_ANSIBLE_LINT = False
"""


def set_up() -> None:
    VENV.mkdir(exist_ok=True)
    wanted, stamp = "".join(path.read_text() for path in REQUIREMENTS), VENV / "installed"
    with (VENV / "set-up.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            venv.create(VENV, symlinks=True)
            pip = [sys.executable, "-m", "pip", "--python", str(PYTHON), "install", "--quiet"]
            lists = ["-r", str(REQUIREMENTS[0]), "-c", str(REQUIREMENTS[1])]
            subprocess.run([*pip, "--no-compile", *lists], check=True)
            stamp.write_text(wanted)
    os.environ["PATH"] = f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.pop("ANSIBLE_COLLECTIONS_PATH", None)


def build(folder: Path) -> Path:
    subprocess.run(["ansible-galaxy", "collection", "build", str(ROOT)], cwd=folder, check=True)
    return next(folder.glob("evenkeel-pve-*.tar.gz"))


def sanity(scratch: Path, arguments: Sequence[str]) -> int:
    """On what is built, since ansible-test refuses the link by which the checkout is installed."""
    copy = scratch / "ansible_collections" / "evenkeel" / "pve"
    with tarfile.open(build(scratch)) as archive:
        archive.extractall(copy, filter="data")
    shutil.copytree(ROOT / "tests" / "sanity", copy / "tests" / "sanity")
    shutil.copy(ROOT / "tests" / "config.yml", copy / "tests")
    python = "{}.{}".format(*sys.version_info)
    command = ["ansible-test", "sanity", "--local", "--python", python, *arguments]
    return subprocess.call(command, cwd=copy, env={**os.environ, "HOME": str(_sanity_home())})


def _sanity_home() -> Path:
    """ansible-test downloads a script that installs pip, unless it finds one saved.

    Ours gets the same pip from the package index, so that nothing else need be reachable.
    """
    home = VENV / "home"
    pip = subprocess.check_output([PYTHON, "-c", _PIP_OF_ANSIBLE_TEST], text=True).strip()
    script = home / f".ansible/test/cache/get_pip_{pip.replace('.', '_')}.py"
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(_GET_PIP)
    for folder in (".config/pip", ".pip"):  # pip's settings
        own, link = Path.home() / folder, home / folder
        if own.exists() and not link.is_symlink():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(own)
    return home


def importer(scratch: Path, arguments: Sequence[str]) -> int:
    """A warning fails too, though Galaxy would take the collection."""
    settings = scratch / "galaxy-importer.cfg"
    settings.write_text(_IMPORTER_SETTINGS)
    done = subprocess.run(
        [PYTHON, "-m", "galaxy_importer.main", build(scratch), *arguments],
        cwd=scratch,
        env={**os.environ, "GALAXY_IMPORTER_CONFIG": str(settings)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(done.stdout, end="")
    return done.returncode or int(bool(re.search("^(WARNING|ERROR)", done.stdout, re.M)))


def changelog(_scratch: Path, arguments: Sequence[str]) -> int:
    """Fold the fragments into the entry of galaxy.yml's version, and write CHANGELOG.md."""
    command = ["antsibull-changelog", "release", "--update-existing", "--reload-plugins"]
    return subprocess.call([*command, *arguments], cwd=ROOT)


TOOLS: dict[str, Callable[[Path, Sequence[str]], int]] = {
    "sanity": sanity,
    "importer": importer,
    "changelog": changelog,
}


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in TOOLS:
        sys.exit(__doc__)
    set_up()
    with tempfile.TemporaryDirectory() as scratch:
        return TOOLS[sys.argv[1]](Path(scratch), sys.argv[2:])


if __name__ == "__main__":
    sys.exit(main())
