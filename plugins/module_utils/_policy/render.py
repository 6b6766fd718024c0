"""An exported policy as a file that a person will go on editing."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

import yaml

from .._model.cluster import Cluster

_HEAD = """\
# The HA settings of {name}. Applying this file changes nothing.
# Tags, pools, names and ranges can replace the ids: "tag:prod", "pool:web", db-1, "100-120".
"""
_GUEST_LINE = re.compile(r"^ +- ((?:vm|ct):[0-9]+)$", re.M)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Indent lists under their key, as yamllint wants."""
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    # In any other style, a rare line separator would be folded into a space on reading.
    return dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, None if text.isprintable() else '"'
    )


_Dumper.add_representer(str, _text)


def render_policy(policy: Mapping[str, Any], cluster: Cluster) -> str:
    """Each guest's name stands in a comment beside its id."""

    def named(line: re.Match[str]) -> str:
        name = getattr(cluster.guests.get(line[1]), "name", None)
        return f"{line[0]}  # {_one_line(name)}" if name else line[0]

    sections = (
        yaml.dump(
            {key: section}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf
        )
        for key, section in policy.items()
    )
    head = _HEAD.format(name=_one_line(cluster.name or "the cluster"))
    return head + "---\n" + _GUEST_LINE.sub(named, "\n".join(sections))


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
