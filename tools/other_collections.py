"""Collections that we compare with or check against, unpacked from the `ansible` package."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CACHE = Path(sys.prefix, "other-collections")


def collection_path(name: str, release: str) -> Path:
    """A collections path that holds only `name`, so it runs on our own ansible-core."""
    path = CACHE / f"{name}-{release}"
    if path.exists():
        return path
    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch]
        subprocess.run([*pip, "--ignore-requires-python", f"ansible=={release}"], check=True)
        unpacked = Path(scratch, "unpacked")
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            inside = f"ansible_collections/{name.replace('.', '/')}/"
            wheel.extractall(unpacked, [one for one in wheel.namelist() if one.startswith(inside)])
        if not path.exists():  # a parallel test may have been quicker
            unpacked.rename(path)
    return path
