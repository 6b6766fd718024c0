"""A shell that executes nothing: it splits a command line and asks the lab's programs."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import PurePosixPath

from ..cluster.world import Host, World
from ..ha.stack import Stack
from . import units
from .outcome import Outcome
from .programs import PROGRAMS

_PREFIX = re.compile(r"\w+=.*|-.*|sudo|env|nohup|exec", re.S)
_SEPARATORS = ("&&", "||", ";", "|", "&")


def made_to_fail(world: World, command: str) -> bool:
    return any(kind == "command-fails" and text in command for kind, text in world.troubles)


def run_command(stack: Stack, host: Host, command: str) -> Outcome:
    if made_to_fail(stack.world, command):
        return Outcome(1, stderr="The lab was told to fail this command.\n")
    try:
        steps = list(_steps(command))
    except ValueError as error:
        return Outcome(2, stderr=f"sh: syntax error: {error}\n")
    rc, stdout, stderr = 0, "", ""
    for separator, words in steps:
        # What follows a pipe is skipped, so its input stands as the output.
        if separator == "|" or separator == ("&&" if rc else "||"):
            continue
        name, *rest = words
        if name == "exit":
            return Outcome(int(rest[0]) if rest and rest[0].isdecimal() else rc, stdout, stderr)
        outcome = _run(stack, host, PurePosixPath(name).name, rest)
        rc, stdout, stderr = outcome.rc, stdout + outcome.stdout, stderr + outcome.stderr
    return Outcome(rc, stdout, stderr)


def _run(stack: Stack, host: Host, name: str, words: list[str]) -> Outcome:
    if name in ("sh", "bash") and "-c" in words[:-1]:
        return run_command(stack, host, words[words.index("-c") + 1])

    def run(command: list[str]) -> Outcome:
        return run_command(stack, host, shlex.join(command))

    if name == "timeout":
        return run(words[1:])
    if name == "systemd-run":
        return units.start(stack.world, host, words, run)
    return PROGRAMS[name](stack, host, words) if name in PROGRAMS else Outcome()


def _steps(command: str) -> Iterator[tuple[str, list[str]]]:
    """Each simple command, with the separator before it."""
    lexer = shlex.shlex(command.replace("\\\n", " "), posix=True, punctuation_chars="&|;\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    separator, words = ";", list[str]()
    for token in [*lexer, ";"]:
        if token.strip() not in (*_SEPARATORS, "") or not token:
            words.append(token)
        elif words := list(dropwhile(_PREFIX.fullmatch, words)):
            yield separator, words
            separator, words = token.strip(), []
