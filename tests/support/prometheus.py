"""Prometheus' own checker, and a reader of its text format."""

import json
import os
import re
import shutil
import subprocess

import pytest

_SERIES = re.compile(r'evenkeel_(\w+)\{((?:\w+="(?:[^"\\]|\\.)*",?)+)\} (\S+)')
_LABEL = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*")')


def promtool(*arguments, text=None):
    if not shutil.which("promtool"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("promtool is not installed")
    run = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


class Metrics:
    """`metrics["findings"]` maps the values of its labels, `cluster` aside, to the figure."""

    def __init__(self, text):
        self.text, self.clusters, self.series = text, set(), {}
        for line in text.removesuffix("\n").split("\n"):
            if not line.startswith("#"):
                name, pairs, value = _SERIES.fullmatch(line).groups()
                labels = {key: json.loads(one, strict=False) for key, one in _LABEL.findall(pairs)}
                self.clusters.add(labels.pop("cluster"))
                key = " ".join(labels.values())
                assert key not in self.series.setdefault(name, {}), line
                self.series[name][key] = float(value)

    def __getitem__(self, name):
        found = self.series.get(name, {})
        return found.get("", found)
