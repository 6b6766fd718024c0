"""Finds and vets the user's task file. Ansible skips `always` for a file that it cannot parse."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible import template
from ansible.errors import AnsibleError
from ansible.playbook.block import Block
from ansible.playbook.helpers import load_list_of_blocks
from ansible.playbook.task_include import TaskInclude
from ansible.plugins.loader import action_loader, module_loader

from ..module_utils._model.errors import InputError
from ..module_utils._model.phrases import listing

_COLLECTION = Path(__file__).resolve().parents[2]
# From ansible-core 2.19 on, only text that was loaded as trusted is templated.
_TRUSTED: dict[str, Any] = (
    {"trusted_as_template": True} if hasattr(template, "is_trusted_as_template") else {}
)
_ENDS_QUIETLY = ("end_play", "end_host", "end_batch", "end_role")
_NOT_PLUGINS = ("meta", "include_tasks", "import_tasks", "include_role", "import_role")


def find_work(name: str, variables: Mapping[str, Any]) -> Path:
    """In the calling role, beside the playbook, or in the current directory; never among ours."""
    roles = [Path(path) for path in variables.get("ansible_parent_role_paths") or ()]
    theirs = [
        base
        for base in (*roles, Path(variables["playbook_dir"]))
        if not is_ours(base)  # or "upgrade.yml" would be our playbook
    ]
    folders = [*(folder for base in theirs for folder in (base, base / "tasks")), Path.cwd()]
    places = list(dict.fromkeys(folder / Path(name).expanduser() for folder in folders))
    for place in places:
        if place.is_file():
            return place
    raise InputError(f"The task file {name!r} is not at {listing(map(str, places))}.")


def vet_work(path: Path, task: Any, seen: frozenset[Path] = frozenset()) -> None:
    for inner in _load(path, task):
        action, argument = inner.action.rpartition(".")[2], str(inner.args.get("_raw_params"))
        if action == "meta" and argument in _ENDS_QUIETLY:
            raise InputError(
                f"{path} has `meta: {argument}`, which would end the run as a success without"
                " putting the cluster back. Use `when` or `fail` instead."
            )
        if action == "include_tasks":
            included = (path.parent / str(inner.args.get("file", argument))).resolve()
            if included.is_file() and included not in seen:
                vet_work(included, task, seen | {included})
        elif action not in _NOT_PLUGINS and not _exists(inner):
            raise InputError(f"{path} uses {inner.action}, and no such module is installed.")


def is_ours(base: Path) -> bool:
    return any(base.resolve().is_relative_to(_COLLECTION / own) for own in ("roles", "playbooks"))


def _load(path: Path, task: Any) -> list[Any]:
    """As include_tasks will, so that the file's own imports are found in the same places."""
    play, loader = task.get_play(), task.get_loader()
    tools = {"variable_manager": task.get_variable_manager(), "loader": loader}
    try:
        data = loader.load_from_file(str(path), **_TRUSTED)
        if not isinstance(data, list):
            raise InputError(f"{path} must hold a list of tasks.")
        include = TaskInclude.load({"include_tasks": str(path)}, block=Block(play), **tools)
        blocks = load_list_of_blocks(data, play, parent_block=include, **tools)
    except AnsibleError as error:
        raise InputError(f"Ansible cannot read the tasks in {path}: {error}") from error
    return list(_flattened(blocks))


def _flattened(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, Block):
            yield from _flattened([*item.block, *item.rescue, *item.always])
        else:
            yield item


def _exists(task: Any) -> bool:
    return "{{" in task.action or any(
        plugins.has_plugin(task.action, collection_list=task.collections)
        for plugins in (module_loader, action_loader)
    )
