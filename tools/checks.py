"""`dev.py test`: run the checks, or the named parts."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PYTEST = ["pytest", "-q", "-rs", "-n", "auto", "--dist", "worksteal"]
ECOSYSTEM = ["python", "-m", "tools.ecosystem"]

# Each of these keeps one core busy, so they run side by side, the longest first.
ON_ONE_CORE: dict[str, list[list[str]]] = {
    "sanity": [[*ECOSYSTEM, "sanity"]],
    "molecule": [["molecule", "test"]],
    "ansible-lint": [["ansible-lint", "--profile", "production", "--offline"]],
    "importer": [[*ECOSYSTEM, "importer"]],
    "mypy": [["mypy"], ["mypy", "dev.py", "tools"]],
    "reference": [["python", "-m", "tools.reference", "--check"]],
    "ruff": [["ruff", "check", "."], ["ruff", "format", "--check", "."]],
}
ON_ALL_CORES: dict[str, list[list[str]]] = {
    "pure": [[*PYTEST, "-rf", "--without-lab", "-m", "not playbook and not slow"]],
    "unit": [[*PYTEST, "-m", "not playbook and not slow"]],
    "playbooks": [[*PYTEST, "-m", "playbook and not slow"]],
    "slow": [[*PYTEST, "-m", "slow"]],
}
PARTS = ON_ONE_CORE | ON_ALL_CORES
ALL_PARTS = [part for part in PARTS if part != "pure"]  # `unit` holds it
ONLY_ON_REQUEST = ("sanity", "importer", "slow")


class Outcome(NamedTuple):
    part: str
    passed: bool
    seconds: float


def run(part: str, *, live: bool) -> Outcome:
    """Unless `live`, the output is held back until the part ends, so that it stays in one piece."""
    environment = {**os.environ, "MOLECULE_GLOB": "tests/molecule/*/molecule.yml"}
    environment.setdefault("PYTHONHASHSEED", "0")  # so that a failure can be repeated
    if part in (*ON_ALL_CORES, "molecule"):
        environment["PYTHONPATH"] = str(ROOT / "tools" / "compile_cache")
    started, heading = time.monotonic(), f"\n=== {part}\n"
    if live:
        print(heading, end="", flush=True)
    commands = [
        subprocess.run(
            command,
            cwd=ROOT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=None if live else subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for command in PARTS[part]
    ]
    if not live:
        print(heading + "".join(one.stdout for one in commands), end="", flush=True)
    return Outcome(part, not any(one.returncode for one in commands), time.monotonic() - started)


def chosen_parts() -> list[str]:
    parser = argparse.ArgumentParser(prog="dev.py test", description=__doc__)
    choices = f"{', '.join(PARTS)} or all"
    parser.add_argument(
        "parts", nargs="*", help=f"{choices} (default: all but {', '.join(ONLY_ON_REQUEST)})"
    )
    names: list[str] = parser.parse_args().parts
    if unknown := [name for name in names if name not in (*PARTS, "all")]:
        parser.error(f"no part is named {unknown[0]}; choose from {choices}")
    if "all" in names:
        return ALL_PARTS
    return names or [part for part in ALL_PARTS if part not in ONLY_ON_REQUEST]


def main() -> int:
    parts = chosen_parts()
    small = [part for part in ON_ONE_CORE if part in parts]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(lambda part: run(part, live=len(small) == 1), small))
    outcomes += [run(part, live=True) for part in ON_ALL_CORES if part in parts]
    print()
    for part, passed, seconds in outcomes:
        print(f"{part:14}{'ok' if passed else 'FAILED':8}{seconds:5.0f} s")
    return 0 if all(one.passed for one in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
