"""Clusters and helpers for the tests of the report."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

from ansible_collections.evenkeel.pve.plugins.plugin_utils._report.pages import write_report
from support.clusters import enrolled, snapshot, vm

BALANCING = {
    "ha": "dynamic",
    "ha-auto-rebalance": 1,
    "ha-auto-rebalance-threshold": 20,
    "ha-auto-rebalance-margin": 1,
}


def lopsided(**keys):
    """Six busy HA guests on the first of three nodes."""
    guests = [vm(100 + n, "pve1", name=f"app{'abcdef'[n]}", cpu=0.8) for n in range(6)]
    return snapshot(guests, **{"name": "alpha", "resources": enrolled(guests), **keys})


def drawn(result):
    """The page for a module's result, as the action plugin draws it."""
    return write_report(Path(result["report_json"]).parent)


class Page(HTMLParser):
    """A page's visible text, and its table rows as lists of cells."""

    def __init__(self, path):
        super().__init__()
        self.text, self.rows, self._inside = "", [], None
        self.feed(Path(path).read_text().partition("<body>")[2])
        self.text = " ".join(self.text.split())
        self.rows = [[" ".join(cell.split()) for cell in row] for row in self.rows]

    def handle_starttag(self, tag, attrs):
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._inside = tag

    def handle_endtag(self, tag):
        self.text += " " if tag in ("td", "th", "dt", "dd") else ""
        if tag == self._inside:
            self._inside = None

    def handle_data(self, data):
        self.text += data
        if self._inside:
            self.rows[-1][-1] += data


def report_of(result):
    return json.loads(Path(result["report_json"]).read_text())


def moves_in_report(result):
    rows = report_of(result)["change"]["guests"]
    return sorted((row["sid"], row["target"]) for row in rows if row["target"])


def moves_in_terminal(result):
    """From the lines that sum a plan up."""
    told, moves = "\n".join(result["progress"]), []
    for names, target in re.findall(r"^ +(\w\w:\d+.*?): .* from \S+ to ([\w-]+)", told, re.M):
        moves += [(sid, target) for sid in re.findall(r"\w\w:\d+", names)]
    return sorted(moves)


def moves_in_lab(lab):
    moved = r"service '(\S+)': state changed .* to '(?:migrate|relocate)' .*target = ([\w-]+)"
    return sorted(re.findall(moved, "\n".join(lab.journal())))
