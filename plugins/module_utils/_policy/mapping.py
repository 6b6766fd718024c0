"""A policy as a mapping, whether it was given as one, as text or not at all."""

from __future__ import annotations

from collections.abc import Mapping

from .._model.errors import InputError
from .limits import check_size
from .values import is_blank, shown


def as_mapping(data: object) -> Mapping[str, object]:
    if isinstance(data, str):
        from .source import load_text

        data = load_text(data)
    if is_blank(data):
        return {}
    if not isinstance(data, Mapping):
        remedy = (
            "To read a file, set evenkeel_policy_file or use lookup('evenkeel.pve.policy', PATH)."
            if isinstance(data, str)
            else "Begin with `crs:`, `resources:` or `rules:`."
        )
        raise InputError(f"A policy is a mapping, and this is {shown(data)}. {remedy}")
    check_size(data)
    return data
