"""`dev.py test`: run the checks, or the named parts."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTEST = ["pytest", "-q", "-rs", "-n", "auto", "--dist", "worksteal"]

PARTS: dict[str, list[list[str]]] = {
    "ruff": [["ruff", "check", "."], ["ruff", "format", "--check", "."]],
    "mypy": [["mypy"], ["mypy", "dev.py", "tools"]],
    "ansible-lint": [["ansible-lint", "--profile", "production", "--offline"]],
    "reference": [["python", "-m", "tools.reference", "--check"]],
    "unit": [[*PYTEST, "-m", "not playbook and not slow"]],
    "playbooks": [[*PYTEST, "-m", "playbook and not slow"]],
    "molecule": [["molecule", "test"]],
    "slow": [[*PYTEST, "-m", "slow"]],
}
DEFAULT_PARTS = [part for part in PARTS if part != "slow"]


def passes(part: str) -> bool:
    environment = {**os.environ, "MOLECULE_GLOB": "tests/molecule/*/molecule.yml"}
    environment.setdefault("PYTHONHASHSEED", "0")  # so that a failure can be repeated
    codes = [
        subprocess.call(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL)
        for command in PARTS[part]
    ]
    return not any(codes)


def main() -> int:
    parser = argparse.ArgumentParser(prog="dev.py test", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)} (default: all but slow)")
    parts = parser.parse_args().parts or DEFAULT_PARTS
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"no part is named {unknown[0]}; choose from {', '.join(PARTS)}")
    outcomes = []
    for part in parts:
        print(f"\n=== {part}", flush=True)
        started = time.monotonic()
        outcomes.append((part, passes(part), time.monotonic() - started))
    print()
    for part, passed, seconds in outcomes:
        print(f"{part:14}{'ok' if passed else 'FAILED':8}{seconds:5.0f} s")
    return 0 if all(passed for _part, passed, _seconds in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
