"""The recordings of Proxmox's own code, kept compressed and otherwise unchanged."""

import gzip
import json
from pathlib import Path
from typing import Any

RECORDINGS = Path(__file__).resolve().parents[1] / "recordings"


def cases(name: str) -> list[Any]:
    """The lines of a file such as `scheduler/rules` or `plans/plans`."""
    with gzip.open(RECORDINGS / f"{name}.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def conversations(folder: str = "api") -> list[Any]:
    paths = sorted(RECORDINGS.glob(f"{folder}/*.json.gz"))
    return [json.loads(gzip.decompress(path.read_bytes())) for path in paths]
