"""A snapshot that somebody saved, as JSON or YAML."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from ..._model.cluster import Cluster
from ..._model.errors import InputError
from ..._model.snapshot import parse_snapshot


def load_snapshot(path: Path) -> Cluster:
    try:
        return parse_snapshot(_read_document(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_document(path: Path) -> object:
    import yaml  # here, so that a module can report that it is missing

    try:
        content = path.read_bytes()
        with suppress(ValueError):
            return json.loads(content)
        return yaml.load(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except OSError as error:
        raise InputError(f"Cannot read it: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"This is neither JSON nor YAML{f' (line {mark.line + 1})' if mark else ''}."
            " If the file was cut short, save the snapshot again."
        ) from None
