"""For the tests: Python and Ansible do once what they would do again in every process.

Most of a task's time goes into compiling: zipped modules, a collection's plugins and the methods
of dataclasses. The cache goes by content, so a module still runs only what its archive holds.
`tests/packaging/test_install.py` runs the demo without any of this.
"""

import atexit
import functools
import gc
import hashlib
import marshal
import os
import sys
import zipimport
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, ModuleType
from typing import Any

_CACHE = os.path.join(sys.prefix, "compile-cache")


def _compiled(source: str | bytes, filename: str) -> CodeType:
    text = source.encode() if isinstance(source, str) else source
    key = hashlib.sha256(f"{sys.version} {sys.flags.optimize} {filename}\n".encode() + text)
    path = os.path.join(_CACHE, key.hexdigest())
    try:
        with open(path, "rb", buffering=0) as kept:
            code: CodeType = marshal.loads(kept.read())
    except FileNotFoundError:
        code = compile(source, filename, "exec", dont_inherit=True)
        os.makedirs(_CACHE, exist_ok=True)
        with open(name := f"{path}.{os.urandom(8).hex()}", "wb") as draft:
            marshal.dump(code, draft)
        os.replace(name, path)
    return code


def _cache_archives(module: Any) -> None:
    # Each task has its archive in another place.
    module._compile_source = lambda path, source: _compiled(source, path.rpartition(".zip")[2])
    # An import unpacks the file twice, once only to learn its name.
    module._get_module_code = functools.cache(module._get_module_code)


def _cache_dataclasses(module: Any) -> None:
    module.exec = lambda source, *scopes: exec(_compiled(source, "<string>"), *scopes)


def _cache_plugins(module: Any) -> None:
    module.compile = lambda source, filename, **_options: _compiled(source, filename)


def _set_up_ansible(constants: Any) -> None:
    constants.DEFAULT_INTERNAL_POLL_INTERVAL = 0.005  # how often it looks for a task's result
    # Ansible packs a module once for each run. `dev.py test` names a folder for all its runs.
    shared = os.environ.get("EVENKEEL_TEST_ARCHIVES")
    # 2.18 locks that folder only against the same run.
    if shared and not sys.modules["ansible.release"].__version__.startswith("2.18."):
        os.symlink(shared, os.path.join(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache"))


class _AfterImport:
    def __init__(self, changes: dict[str, Callable[[Any], None]]) -> None:
        self._changes = changes

    def find_spec(self, name: str, path: Any, _target: object = None) -> ModuleSpec | None:
        change = self._changes.pop(name, None)
        spec: Any = change and PathFinder.find_spec(name, path)
        if not (change and spec):
            return None
        execute = spec.loader.exec_module

        def execute_and_change(module: ModuleType) -> None:
            execute(module)
            change(module)

        spec.loader.exec_module = execute_and_change
        return spec  # type: ignore[no-any-return]


# Only in a virtual environment, which is ours to write to.
if sys.prefix != sys.base_prefix:
    _cache_archives(zipimport)
    _CHANGES = {
        "dataclasses": _cache_dataclasses,
        "ansible.utils.collection_loader._collection_finder": _cache_plugins,
        "ansible.constants": _set_up_ansible,
    }
    sys.meta_path.insert(0, _AfterImport(_CHANGES))
    # Imports make many objects that stay, and nothing need be collected at the end.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
