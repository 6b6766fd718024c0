"""What a program of the lab tells."""

from __future__ import annotations

from typing import NamedTuple


class Outcome(NamedTuple):
    rc: int = 0
    stdout: str = ""
    stderr: str = ""


def says(*lines: object) -> Outcome:
    return Outcome(stdout="".join(f"{line}\n" for line in lines))


def fails(text: str, rc: int = 1) -> Outcome:
    return Outcome(rc, stderr=f"{text}\n")
