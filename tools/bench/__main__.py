"""Run the benchmark: every module beside this one that has `run() -> bool`, or those named."""

from __future__ import annotations

import argparse
import importlib
import platform
import sys
from pathlib import Path

from .timing import REFERENCE_SECONDS, reference_loop


def parts() -> list[str]:
    sources = Path(__file__).parent.glob("[a-z]*.py")
    return sorted(path.stem for path in sources if "\ndef run(" in path.read_text())


def main() -> int:
    known = parts()
    parser = argparse.ArgumentParser(prog="dev.py bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(known))
    chosen = parser.parse_args().parts or known
    if strange := [name for name in chosen if name not in known]:
        parser.error(f"there is no part {strange[0]}; choose from {', '.join(known)}")
    print(
        f"Python {platform.python_version()}. The reference loop takes {reference_loop():.3f} s"
        f" here, and took {REFERENCE_SECONDS} s where Proxmox was timed."
    )
    missed = []
    for name in chosen:
        print(f"\n{name}", flush=True)
        if not importlib.import_module(f"{__package__}.{name}").run():
            missed.append(name)
    print(f"\nMissed a target: {', '.join(missed)}." if missed else "\nEvery target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
