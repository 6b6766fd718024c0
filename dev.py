#!/usr/bin/env python
"""Set up the checkout and run its commands. Needs only the standard library."""

from __future__ import annotations

import argparse
import fcntl
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent
VENV = Path(os.environ.get("EVENKEEL_VENV") or ROOT / ".venv").resolve()
CORE = os.environ.get("EVENKEEL_ANSIBLE_CORE")  # such as 2.18; by default the newest
PYTHON = VENV / "bin" / "python"
COLLECTIONS = VENV / "collections"
LAB = "ansible_collections.evenkeel.pve.plugins.plugin_utils._lab"

COMMANDS = {
    "demo": "start the lab, run the eight-step rollout, print where the report is",
    "test": "run the checks; name parts to run only those (test --help lists them)",
    "run": "run a command here, with the checkout installed as a collection",
    "lab": "run the lab in the foreground (lab --help lists its flags)",
    "bench": "run the benchmark; name parts to run only those",
    "docs": "write the generated reference pages and the policy's JSON Schema",
    "changelog": "turn changelogs/fragments into this version's entry of CHANGELOG.md",
}


def set_up(requirements: str) -> None:
    """Create the environment, and install again only when the requirements have changed."""
    VENV.mkdir(parents=True, exist_ok=True)
    with (VENV / "set-up.lock").open("w") as lock:
        # A lab and a playbook are often started together in a fresh clone.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (VENV / "bin" / "pip").exists():
            print(f"Creating {VENV}", file=sys.stderr)
            venv.create(VENV, with_pip=True, symlinks=True)
        install(requirements)
        link_collection()


def install(requirements: str) -> None:
    lists = sorted([*ROOT.glob("requirements*.txt"), ROOT / "constraints.txt"])
    wanted = hashlib.sha256(b"".join(path.read_bytes() for path in lists)).hexdigest()
    pins = [f"ansible-core=={CORE}.*"] if CORE else []
    wanted = " ".join([wanted, *pins])
    stamp = VENV / f"{requirements}.installed"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {requirements}", file=sys.stderr)
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "-c", "constraints.txt"]
    if subprocess.call([*pip, "-r", requirements, *pins], cwd=ROOT, stdout=sys.stderr):
        sys.exit(f"Could not install {requirements}; pip's message is above.")
    stamp.write_text(wanted)


def link_collection() -> None:
    link = COLLECTIONS / "ansible_collections" / "evenkeel" / "pve"
    if link.resolve() != ROOT:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(ROOT, link.parent))
    for site_packages in VENV.glob("lib/python*/site-packages"):
        path_file = site_packages / "evenkeel.pth"
        if not path_file.exists():
            path_file.write_text("../../../collections\n")


def become(command: list[str], directory: Path | None = None) -> NoReturn:
    """Replace this process, so that signals and the exit code are the command's own."""
    os.environ["PATH"] = f"{VENV / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    os.environ["VIRTUAL_ENV"] = str(VENV)
    others = os.environ.get("ANSIBLE_COLLECTIONS_PATH", "").split(os.pathsep)
    paths = dict.fromkeys([str(COLLECTIONS), *filter(None, others)])
    os.environ["ANSIBLE_COLLECTIONS_PATH"] = os.pathsep.join(paths)
    if directory:
        os.chdir(directory)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"Cannot run {command[0]}: {error.strerror}.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(f"  {name:9} {text}" for name, text in COMMANDS.items()),
    )
    parser.add_argument("command", choices=COMMANDS)
    command, rest = parser.parse_args(sys.argv[1:2]).command, sys.argv[2:]
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("evenkeel.pve needs Python 3.11 or later.")
    if command == "run" and not rest:
        parser.error("run needs a command, such as: run ansible-playbook evenkeel.pve.audit")

    set_up("requirements.txt" if command in ("demo", "lab") else "requirements-dev.txt")
    if command == "demo":
        # The demo needs no inventory; Ansible's two warnings about that would open its story.
        os.environ.setdefault("ANSIBLE_LOCALHOST_WARNING", "false")
        os.environ.setdefault("ANSIBLE_INVENTORY_UNPARSED_WARNING", "false")
        become(["ansible-playbook", "evenkeel.pve.demo", *rest])
    if command == "lab":
        become([str(PYTHON), "-m", LAB, *rest])
    if command == "run":
        become(rest)
    if command == "changelog":
        become([str(PYTHON), "-m", "tools.ecosystem", "changelog", *rest], ROOT)
    tool = {"test": "tools.checks", "bench": "tools.bench", "docs": "tools.reference"}[command]
    become([str(PYTHON), "-m", tool, *rest], ROOT)


if __name__ == "__main__":
    main()
