"""`dev.py test`: run the checks, or the named parts."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
# One test at a time to each worker, so that they start in the order of tests/conftest.py.
PYTEST = ["pytest", "-q", "-n", "auto", "--maxschedchunk", "1"]
ECOSYSTEM = ["python", "-m", "tools.ecosystem"]

# Each of these keeps one core busy. The longest come first.
ON_ONE_CORE: dict[str, list[list[str]]] = {
    "sanity": [[*ECOSYSTEM, "sanity"]],
    "molecule": [["molecule", "test"]],
    "ansible-lint": [["ansible-lint", "--profile", "production", "--offline"]],
    "importer": [[*ECOSYSTEM, "importer"]],
    "mypy": [["mypy"], ["mypy", "dev.py", "tools"]],
    "reference": [["python", "-m", "tools.reference", "--check"]],
    "ruff": [["ruff", "check", "."], ["ruff", "format", "--check", "."]],
}
# The markers of each part. Those that are chosen share one run of pytest.
IN_PYTEST = {
    "pure": "not playbook and not slow",
    "unit": "not playbook and not slow",
    "playbooks": "playbook and not slow",
    "slow": "slow",
}
PARTS = [*ON_ONE_CORE, *IN_PYTEST]
ALL_PARTS = [part for part in PARTS if part != "pure"]  # `unit` holds it
ONLY_ON_REQUEST = ("sanity", "importer", "slow")


class Outcome(NamedTuple):
    part: str
    passed: bool
    seconds: float


def pytest_command(parts: list[str]) -> list[str]:
    markers = " or ".join(f"({IN_PYTEST[part]})" for part in parts)
    options = ["-rfE", "--without-lab"] if parts == ["pure"] else ["-rfEs"]
    return [*PYTEST, *options, "-m", markers]


def environment_of_checks(archives: str) -> dict[str, str]:
    environment = {
        "PYTHONHASHSEED": "0",  # so that a failure can be repeated
        **os.environ,
        "MOLECULE_GLOB": "tests/molecule/*/molecule.yml",
        "PYTHONPATH": str(ROOT / "tools" / "compile_cache"),
        "EVENKEEL_TEST_ARCHIVES": archives,
    }
    # Images often set this, and then each of a thousand processes compiles what it imports.
    if environment.pop("PYTHONDONTWRITEBYTECODE", None):
        environment["PYTHONPYCACHEPREFIX"] = str(Path(sys.prefix, "pycache"))
    return environment


def run(part: str, commands: list[list[str]], environment: dict[str, str], live: bool) -> Outcome:
    """Unless `live`, the output is held back until the part ends, so that it stays in one piece."""
    started, heading = time.monotonic(), f"\n=== {part}\n"
    if live:
        print(heading, end="", flush=True)
    done = [
        subprocess.run(
            command,
            cwd=ROOT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=None if live else subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for command in commands
    ]
    if not live:
        print(heading + "".join(one.stdout for one in done), end="", flush=True)
    return Outcome(part, not any(one.returncode for one in done), time.monotonic() - started)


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
    tested = [part for part in IN_PYTEST if part in parts]
    # Beside pytest, they take up the time that its tests spend waiting for a lab.
    beside = max(1, (os.cpu_count() or 1) // (2 if tested else 1))
    with tempfile.TemporaryDirectory() as archives, ThreadPoolExecutor(beside) as pool:
        environment = environment_of_checks(archives)
        jobs = [
            pool.submit(run, part, ON_ONE_CORE[part], environment, live=len(parts) == 1)
            for part in small
        ]
        outcomes = []
        if tested:
            outcomes += [run(", ".join(tested), [pytest_command(tested)], environment, live=True)]
        outcomes[:0] = [job.result() for job in jobs]
    print()
    for part, passed, seconds in outcomes:
        print(f"{part:24}{'ok' if passed else 'FAILED':8}{seconds:5.0f} s")
    return 0 if all(one.passed for one in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
