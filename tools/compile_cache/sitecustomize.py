"""For the tests: keep the compiled form of what Python imports from Ansible's module archives.

Python compiles a zipped file on every import, which is most of the time that a task takes.
The cache goes by a file's content, so a module still runs only what its archive holds.
"""

import hashlib
import marshal
import os
import sys
import zipimport
from pathlib import Path
from types import CodeType

_CACHE = Path(sys.prefix, "compile-cache")
_compile = zipimport._compile_source  # type: ignore[attr-defined]


def _compile_once(path: str, source: bytes) -> CodeType:
    within_archive = path.rpartition(".zip")[2]
    key = hashlib.sha256(f"{sys.version} {within_archive}".encode() + source).hexdigest()
    kept = _CACHE / key
    if not kept.exists():
        _CACHE.mkdir(exist_ok=True)
        draft = kept.with_suffix(f".{os.getpid()}")
        draft.write_bytes(marshal.dumps(_compile(path, source)))
        draft.replace(kept)
    code: CodeType = marshal.loads(kept.read_bytes())
    return code


# Only in a virtual environment, which is ours to write to.
if sys.prefix != sys.base_prefix:
    zipimport._compile_source = _compile_once  # type: ignore[attr-defined]
