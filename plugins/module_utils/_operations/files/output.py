"""A cluster's own folder in the output directory."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._model.errors import InputError

DEFAULT_OUTPUT_DIR = "evenkeel-output"
OUTPUT_SPEC: dict[str, dict[str, Any]] = {
    "output_dir": {"type": "path"},
    "cluster_label": {"type": "str"},
}


def cluster_folder(params: Mapping[str, Any], cluster_name: str | None) -> Path:
    label = params.get("cluster_label") or cluster_name or "cluster"
    # The name comes from the server, or from a snapshot: it must not lead out of the directory.
    safe = re.sub(r"[^\w.-]|^\.", "_", label)
    return Path(params.get("output_dir") or DEFAULT_OUTPUT_DIR) / safe


def names_a_file(given: object) -> bool:
    """Of an option that takes a path, or what such a file holds."""
    return isinstance(given, str) and "{" not in given and "\n" not in given.strip()


def save_text(path: Path, text: str, mode: int | None = None) -> None:
    """Replace the file whole, so that a kill never leaves half of one."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".saving-") as scratch:
            draft = Path(scratch, path.name)
            with draft.open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            if mode is not None:
                draft.chmod(mode)
            draft.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}."
            " Set evenkeel_output_dir to a directory that you can write to."
        ) from error


def save_json(path: Path, document: object) -> None:
    save_text(path, json.dumps(document, indent=1) + "\n")


def load_json(path: Path) -> dict[str, Any]:
    """Empty when it is missing or damaged. Only for files that the next run makes again."""
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return document if isinstance(document, dict) else {}
