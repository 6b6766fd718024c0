"""The fleet overview. Each cluster's task keeps its own line, and draws the page from all lines."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ...module_utils._operations.files.output import cluster_folder, load_json, save_json, save_text
from ...module_utils._operations.files.report import load_report
from ...module_utils._operations.module.run_id import run_of
from .._output import FLEET
from .pages import render

OVERVIEW_FILE = "index.html"
STATUS_FILE = "status.json"

Outcome = Literal["no result", "ok", "failed"]


@dataclass(frozen=True)
class Member:
    """One cluster of a fleet, in one run of a playbook."""

    directory: Path
    host: str
    hosts: Sequence[str]
    play: str
    check_mode: bool

    @classmethod
    def of(cls, arguments: Mapping[str, Any], variables: Mapping[str, Any]) -> Member:
        return cls(
            Path(arguments["output_dir"]),
            str(variables["inventory_hostname"]),
            [str(host) for host in variables["groups"][FLEET]],
            str(variables.get("ansible_play_name", "")),
            bool(variables.get("ansible_check_mode")),
        )

    def folder_of(self, host: str) -> Path:
        return cluster_folder({"output_dir": self.directory, "cluster_label": host}, None)

    def record(self, outcome: Outcome, message: str = "", reported: Path | None = None) -> Path:
        """`reported` is the folder of a report that has just been saved. Returns the overview."""
        path, now = self.folder_of(self.host) / STATUS_FILE, int(time.time())
        status, run = load_json(path), run_of(os.getppid())
        if reported and (report := load_report(reported)):
            verdict = report.get("assessment", {}).get("verdict")
            status |= {"cluster": report["cluster"], "verdict": verdict, "read": now}
            is_old = "assessment" in report.get("earlier", ())
            status["verdict_time"] = report["times"]["assessment"] if is_old else None
        last = status.get("run", {})
        # The tasks that clean up after a failure must not hide it.
        if (last.get("id"), last.get("play"), last.get("outcome")) != (run, self.play, "failed"):
            status["run"] = {
                "id": run,
                "play": self.play,
                "check_mode": self.check_mode,
                "time": now,
                "outcome": outcome,
                "message": message,
            }
        save_json(path, status)
        with _in_turn(self.directory):
            members = [self._line(host) for host in self.hosts]
            page = render("overview.html.j2", members=members, now=now)
            save_text(self.directory / OVERVIEW_FILE, page)
        return self.directory / OVERVIEW_FILE

    def _line(self, host: str) -> dict[str, Any]:
        folder = self.folder_of(host)
        return {**load_json(folder / STATUS_FILE), "host": host, "folder": folder.name}


@contextmanager
def _in_turn(directory: Path) -> Iterator[None]:
    """Or a fork that read the lines earlier could save its page later."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems lock no directories
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
